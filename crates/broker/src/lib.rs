//! Onceword's RabbitMQ queues, publisher and consumer.
