//! Brings what the ranks of one node have seen to one of them, over a socket that has no file.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::net::sockopt::{self, Timeout};
use rustix::process::geteuid;
use topo_order_core::binding::RankStatus;

use super::rank::Rank;

/// For the next rank. A script may start `where` in only some of them.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_STATUS_BYTES: u64 = 1 << 20;

/// The first rank to come calls `show` with all the statuses, and the others wait until it has.
pub(crate) fn on_this_node(
    rank: &Rank,
    own: RankStatus,
    show: impl FnOnce(Vec<RankStatus>) -> Result<ExitCode>,
) -> Result<ExitCode> {
    if rank.on_node <= 1 {
        return show(vec![own]);
    }
    let name = BuildHasherDefault::<DefaultHasher>::default().hash_one((
        geteuid().as_raw(),
        &rank.node,
        &rank.launch,
    ));
    let address = SocketAddr::from_abstract_name(format!("topo-order-where-{name:x}"))?;
    let deadline = Instant::now() + TIMEOUT;
    while Instant::now() < deadline {
        if let Ok(listener) = UnixListener::bind_addr(&address) {
            let (mut statuses, _waiting) = receive(listener, rank.on_node - 1)?;
            statuses.push(own);
            if statuses.len() < rank.on_node {
                log::warn!(
                    "only {} of the {} ranks on {} could be compared",
                    statuses.len(),
                    rank.on_node,
                    rank.node
                );
            }
            return show(statuses);
        }
        if send(&address, &own).is_ok() {
            return Ok(ExitCode::SUCCESS);
        }
        thread::sleep(Duration::from_millis(10));
    }
    log::warn!("rank {} cannot reach the others on {}", rank.global, rank.node);
    show(vec![own])
}

/// Each sender waits until its stream is closed.
fn receive(listener: UnixListener, count: usize) -> Result<(Vec<RankStatus>, Vec<UnixStream>)> {
    sockopt::set_socket_timeout(&listener, Timeout::Recv, Some(TIMEOUT))?;
    let read = |stream: UnixStream| {
        stream.set_read_timeout(Some(TIMEOUT)).ok()?;
        let mut json = Vec::new();
        (&stream).take(MAX_STATUS_BYTES).read_to_end(&mut json).ok()?;
        Some((serde_json::from_slice::<RankStatus>(&json).ok()?, stream))
    };
    Ok(listener
        .incoming()
        .map_while(Result::ok)
        .filter(is_the_same_user)
        .filter_map(read)
        .take(count)
        .unzip())
}

fn send(address: &SocketAddr, status: &RankStatus) -> io::Result<()> {
    let mut stream = UnixStream::connect_addr(address)?;
    if !is_the_same_user(&stream) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    stream.write_all(&serde_json::to_vec(status)?)?;
    stream.shutdown(Shutdown::Write)?;
    // If the other end leaves without having read it, this is an error.
    stream.read(&mut [0]).map(drop)
}

fn is_the_same_user(stream: &UnixStream) -> bool {
    sockopt::socket_peercred(stream).is_ok_and(|peer| peer.uid == geteuid())
}
