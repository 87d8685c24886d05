//! The other tests are only as good as the outages that the kit gives them.

use anyhow::Result;
use futures_util::future::join_all;
use onceword_testkit::{Durability, Proxy, Servers, wait_until};
use tokio::net::TcpStream;

#[tokio::test]
async fn a_cut_link_refuses_connections_until_it_is_restored() -> Result<()> {
    let link = Proxy::start(Servers::shared().await?.postgres.address()).await?;
    link.cut().await;
    assert!(TcpStream::connect(link.address()).await.is_err());
    link.restore().await?;
    assert!(TcpStream::connect(link.address()).await.is_ok());
    Ok(())
}

#[tokio::test]
async fn dedicated_servers_come_back_on_their_ports_and_end_when_dropped() -> Result<()> {
    let servers = Servers::start(Durability::Fsync).await?;
    let addresses = [servers.postgres.address(), servers.rabbitmq.address()];
    let listening = async || {
        let tries = join_all(addresses.map(TcpStream::connect)).await;
        tries.iter().filter(|connection| connection.is_ok()).count()
    };
    tokio::try_join!(servers.postgres.kill(), servers.rabbitmq.kill())?;
    wait_until("both to be down", async || Ok(listening().await == 0)).await?;
    tokio::try_join!(servers.postgres.start(), servers.rabbitmq.start())?;
    assert_eq!(listening().await, 2);
    drop(servers);
    wait_until("both to be gone", async || Ok(listening().await == 0)).await
}
