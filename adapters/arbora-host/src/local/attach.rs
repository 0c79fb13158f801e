//! Reaching a data folder's host, and starting one if there is none.

use std::{fs::File, io, process::Stdio, time::Duration};

use arbora_kernel::{Json, Object};
use mcp_wire::{Line, Message, read_line};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
    process::Command,
    time::{sleep, timeout},
};

use super::{Hello, Place, Purpose, READY, Welcome, identify};
use crate::{
    fault::{Fault, Result},
    folder::Folder,
};

/// Longer than a host takes to stop.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(5);
/// The host bounds what it sends.
pub const UNBOUNDED: usize = isize::MAX.unsigned_abs();

pub struct Connection {
    pub input: BufReader<OwnedReadHalf>,
    pub output: OwnedWriteHalf,
    pub welcome: Welcome,
}

/// Gives none if the host has gone.
async fn exchange(
    input: &mut BufReader<OwnedReadHalf>,
    output: &mut OwnedWriteHalf,
    line: &[u8],
) -> Option<Result<Object>> {
    output.write_all(line).await.ok()?;
    let Line::Whole(line) = read_line(input, UNBOUNDED).await.ok()?? else { return None };
    let Message::Response { outcome, .. } = Message::parse(&line).ok()? else { return None };
    Some(outcome.map_err(|error| Fault::usage(error.message)))
}

impl Connection {
    /// Gives none if no host answers.
    async fn open(place: &Place, folder: &Folder, purpose: &Purpose) -> Result<Option<Self>> {
        let Ok(stream) = UnixStream::connect(folder.socket()).await else { return Ok(None) };
        let (input, mut output) = stream.into_split();
        let mut input = BufReader::with_capacity(64 << 10, input);
        let config = place.config.as_deref().map(identify);
        let hello = Hello { purpose: purpose.clone(), config, any_config: place.any_config };
        let Some(welcome) =
            exchange(&mut input, &mut output, format!("{}\n", Json::of(&hello)).as_bytes()).await
        else {
            return Ok(None);
        };
        Ok(Some(Self { input, output, welcome: welcome?.to_json().decode()? }))
    }

    pub async fn request(&mut self, method: &str, params: Object) -> Result<Object> {
        let request = Message::Request { id: Json::of(&0), method: method.into(), params };
        let lost = || {
            Fault::refused(
                "the host stopped before it answered; `arbora effects` shows any write whose outcome is unknown",
            )
        };
        exchange(&mut self.input, &mut self.output, &request.line()).await.ok_or_else(lost)?
    }
}

async fn patiently<T>(folder: &Folder, work: impl Future<Output = Result<T>>) -> Result<T> {
    let stuck = |_| {
        Fault::refused(format!(
            "the host of {} does not answer; host.lock there has its process id",
            folder.path.display()
        ))
    };
    timeout(PATIENCE, work).await.map_err(stuck)?
}

pub async fn attach(place: &Place, purpose: Purpose) -> Result<Connection> {
    let folder = place.folder()?;
    patiently(&folder, async {
        let mut starting = None;
        loop {
            if let Some(connection) = Connection::open(place, &folder, &purpose).await? {
                return Ok(connection);
            }
            if starting.is_none() {
                starting = Some(folder.lock_start().await?);
            } else if folder.try_lock_host()?.is_some() {
                start(place, &folder).await?;
            } else {
                sleep(RETRY).await;
            }
        }
    })
    .await
}

/// Attaches for calling tools, which must not reach servers that run with other variables than this process has.
pub async fn attach_alike(place: &Place, purpose: Purpose) -> Result<Connection> {
    let mut pause = RETRY;
    loop {
        let connection = attach(place, purpose.clone()).await?;
        let conflicts = connection.welcome.variables.conflicts();
        if conflicts.is_empty() {
            return Ok(connection);
        }
        if !connection.welcome.on_demand || pause > Duration::from_secs(1) {
            let (names, remedy) = (conflicts.join(", "), connection.welcome.remedy());
            return Err(Fault::usage(format!(
                "the running host has another value of {names}; {remedy}, or use another --data-dir"
            )));
        }
        // The host of the previous command may be about to exit.
        drop(connection);
        pause *= 4;
        sleep(pause).await;
    }
}

async fn start(place: &Place, folder: &Folder) -> Result {
    // Through a shell that exits at once, so that ending this client's process tree does not end the host.
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", r#""$@" &"#, "sh"])
        .arg(std::env::current_exe()?)
        .args(["serve", "--on-demand", "--data-dir"])
        .arg(&folder.path);
    command.args(place.config.iter().flat_map(|config| ["--config".as_ref(), config.as_os_str()]));
    let mut shell =
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(folder.log()?).spawn()?;
    let mut report = BufReader::new(shell.stdout.take().ok_or(io::Error::other("no pipe to the host"))?);
    shell.wait().await?;
    let mut said = String::new();
    report.read_line(&mut said).await?;
    if said.trim_end() == READY {
        return Ok(());
    }
    report.read_to_string(&mut said).await?;
    Err(match said.trim_end() {
        "" => {
            Fault::refused(format!("the host did not start; see {}", folder.path.join("host.log").display()))
        }
        why => Fault::usage(why),
    })
}

/// Gets the host lock, after asking a host that was started on demand to stop. The caller holds the start lock.
pub async fn take_over(place: &Place, folder: &Folder) -> Result<File> {
    patiently(folder, async {
        loop {
            if let Some(lock) = folder.try_lock_host()? {
                return Ok(lock);
            }
            Connection::open(place, folder, &Purpose::TakeOver).await?;
            sleep(RETRY).await;
        }
    })
    .await
}
