//! A web service whose clients share one GPU. When a client hangs up or runs out of time, its
//! future is dropped, and with it the job: that is all it takes to free the GPU.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use cancel_examples::{BLOCK, Gpu};
use cancel_host::{Job, Outcome, launch};
use clap::Parser;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

/// Answers GET /collatz?steps=N&ms=LIMIT with a number whose Collatz sequence has at least N steps.
#[derive(Parser)]
struct Args {
    /// Serve on this port of 127.0.0.1 until Ctrl-C; 0 picks a free one [default: try a few clients, and end]
    #[arg(long)]
    port: Option<u16>,
}

#[derive(serde::Deserialize)]
struct Question {
    steps: u32,
    ms: Option<u64>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Args { port } = Args::parse();
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port.unwrap_or(0)));
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let address = listener.local_addr()?;
    let gpu = Arc::new(Mutex::new(Gpu::first()?));
    let routes = Router::new().route("/collatz", get(answer));
    let serve = axum::serve(listener, routes.with_state(gpu.clone()));
    println!("Serving http://{address}/collatz?steps=200&ms=1000");
    tokio::select! {
        served = serve => Ok(served?),
        tried = try_clients(address, &gpu), if port.is_none() => tried,
    }
}

async fn answer(
    State(gpu): State<Arc<Mutex<Gpu>>>,
    Query(question): Query<Question>,
) -> (StatusCode, String) {
    let limit = Duration::from_millis(question.ms.unwrap_or(20_000));
    match timeout(limit, search(&gpu, question.steps)).await {
        Ok(Ok(start)) => (StatusCode::OK, format!("{start}\n")),
        Ok(Err(error)) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
        Err(_) => (
            StatusCode::GATEWAY_TIMEOUT,
            format!("nothing found in {limit:?}\n"),
        ),
    }
}

/// Requests take turns, so that dropping one never waits for another's kernel.
async fn search(gpu: &Mutex<Gpu>, steps: u32) -> Result<u64> {
    let gpu = gpu.lock().await;
    gpu.device.enter()?;
    let job = Job::<u64>::new(&gpu.stream)?;
    let collatz = gpu.module.kernel("collatz")?;
    let grid = collatz.full_grid(BLOCK, 0)?;
    // SAFETY: the kernel takes this one value, and no memory.
    unsafe { launch!(job, collatz<<<grid, BLOCK, 0>>>(steps))? };
    match job.await? {
        Outcome::Found(start) => Ok(start),
        other => bail!("the search ended as {other:?}"),
    }
}

async fn try_clients(server: SocketAddr, gpu: &Mutex<Gpu>) -> Result<()> {
    let impatient = ask(server, "steps=1000000&ms=3600000").await?;
    while gpu.try_lock().is_ok() {
        sleep(Duration::from_millis(1)).await;
    }
    sleep(Duration::from_millis(200)).await;
    drop(impatient);
    println!("A client asked for the impossible, and hung up");
    check_next_client(server).await?;

    let (status, body) = reply(ask(server, "steps=1000000&ms=200").await?).await?;
    println!("A client asked for the impossible, and waited: {body}");
    ensure!(status.contains("504"), "the status was {status}");
    check_next_client(server).await
}

async fn check_next_client(server: SocketAddr) -> Result<()> {
    let wanted = rig::sized(700, 250);
    let (status, body) = reply(ask(server, &format!("steps={wanted}")).await?).await?;
    let start: u128 = body.parse().with_context(|| format!("{status}: {body}"))?;
    let next = |&n: &u128| (n > 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    let steps = std::iter::successors(Some(start), next).count() - 1;
    println!("  the next one asked for {wanted} steps, and got {start}, which takes {steps}");
    ensure!(steps >= wanted, "that is the wrong answer");
    Ok(())
}

/// A bare connection, so that the caller decides when to hang up.
async fn ask(server: SocketAddr, query: &str) -> Result<TcpStream> {
    let mut client = TcpStream::connect(server).await?;
    let request = format!("GET /collatz?{query} HTTP/1.0\r\n\r\n");
    client.write_all(request.as_bytes()).await?;
    Ok(client)
}

/// The status line, and the body's one line.
async fn reply(mut client: TcpStream) -> Result<(String, String)> {
    let mut reply = String::new();
    client.read_to_string(&mut reply).await?;
    let mut lines = reply.lines().map(String::from);
    lines
        .next()
        .zip(lines.next_back())
        .context("the server hung up")
}
