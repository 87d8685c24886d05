-- Onceword's database and roles, for psql. deploy/make-secrets puts the variables before this text.
-- `onceword migrate` then grants each role its tables.

CREATE ROLE onceword LOGIN PASSWORD :'owner_password';
CREATE ROLE onceword_api LOGIN PASSWORD :'api_password';
CREATE ROLE onceword_relay LOGIN PASSWORD :'relay_password';
CREATE ROLE onceword_sender LOGIN PASSWORD :'sender_password';
CREATE ROLE onceword_publisher LOGIN PASSWORD :'publisher_password';

-- An administrator who is no superuser can give a database only to a role that they are a member of.
GRANT onceword TO CURRENT_USER;
CREATE DATABASE :"database" OWNER onceword;
REVOKE ALL ON DATABASE :"database" FROM PUBLIC;
GRANT CONNECT ON DATABASE :"database" TO onceword_api, onceword_relay, onceword_sender, onceword_publisher;

-- Behind a transaction pooler a service cannot set its own timeouts, so they are its role's defaults.
-- These are database.timeout, and three times that. Compiling a statement would take longer than running it.
ALTER ROLE onceword_api IN DATABASE :"database" SET statement_timeout = '3s';
ALTER ROLE onceword_relay IN DATABASE :"database" SET statement_timeout = '3s';
ALTER ROLE onceword_sender IN DATABASE :"database" SET statement_timeout = '3s';
ALTER ROLE onceword_api IN DATABASE :"database" SET idle_in_transaction_session_timeout = '9s';
ALTER ROLE onceword_relay IN DATABASE :"database" SET idle_in_transaction_session_timeout = '9s';
ALTER ROLE onceword_sender IN DATABASE :"database" SET idle_in_transaction_session_timeout = '9s';
ALTER ROLE onceword_api IN DATABASE :"database" SET jit = off;
ALTER ROLE onceword_relay IN DATABASE :"database" SET jit = off;
ALTER ROLE onceword_sender IN DATABASE :"database" SET jit = off;
