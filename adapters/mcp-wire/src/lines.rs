//! One message to a line.

use std::io;

use arbora_kernel::{Json, Object};
use bytes::Bytes;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter},
    sync::mpsc,
};

const EDGE_BYTES: usize = 256;

pub enum Line {
    Whole(Bytes),
    /// It was past the limit and is skipped. Only its two ends are kept.
    TooLong(Vec<u8>),
}

impl Line {
    /// The id of a message that cannot be read as a whole. SDKs write it before or after the payload.
    pub fn id(&self) -> Option<Json> {
        let text = match self {
            Self::Whole(text) => text.trim_ascii(),
            Self::TooLong(text) => text.trim_ascii(),
        };
        let (head, tail) =
            (&text[..text.len().min(EDGE_BYTES)], &text[text.len().saturating_sub(EDGE_BYTES)..]);
        let leading = memchr::memchr_iter(b',', head).map(|comma| [&head[..comma], b"}"].concat());
        let trailing = memchr::memrchr_iter(b',', tail).map(|comma| [b"{", &tail[comma + 1..]].concat());
        leading.chain(trailing).find_map(|edge| Object::parse(&edge.into())?.take("id"))
    }
}

/// Gives none at the end of input. Memory stays within `limit` however long a line is.
pub async fn read_line(reader: &mut (impl AsyncBufRead + Unpin), limit: usize) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    reader.take(limit as u64 + 1).read_until(b'\n', &mut line).await?;
    if line.len() <= limit || line.ends_with(b"\n") {
        return Ok((!line.is_empty()).then(|| Line::Whole(line.into())));
    }
    loop {
        line.drain(
            line.len().min(EDGE_BYTES)..line.len().saturating_sub(EDGE_BYTES).max(line.len().min(EDGE_BYTES)),
        );
        if line.ends_with(b"\n") || reader.take(1 << 16).read_until(b'\n', &mut line).await? == 0 {
            return Ok(Some(Line::TooLong(line)));
        }
    }
}

/// Writes lines until the channel closes, with one flush for all that are waiting.
pub async fn write_lines(
    mut lines: mpsc::Receiver<Vec<u8>>,
    writer: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (mut writer, mut waiting) = (BufWriter::new(writer), Vec::new());
    while lines.recv_many(&mut waiting, 64).await > 0 {
        for line in waiting.drain(..) {
            writer.write_all(&line).await?;
        }
        writer.flush().await?;
    }
    writer.shutdown().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_long_line_is_skipped_and_its_id_found_at_either_end() {
        let payload = format!(r#"{{"id":9,"text":"{}","id":8}}"#, "x".repeat(200_000));
        let text = format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{payload}}}\n{{\"result\":{payload},\"id\":2,\"jsonrpc\":\"2.0\"}}\r\nlast"
        );
        let mut reader = text.as_bytes();
        for id in ["1", "2"] {
            let line = read_line(&mut reader, 1000).await.unwrap().unwrap();
            assert!(matches!(&line, Line::TooLong(edges) if edges.len() <= 2 * EDGE_BYTES));
            assert_eq!(line.id(), Some(Json::literal(id)));
        }
        assert!(matches!(read_line(&mut reader, 1000).await, Ok(Some(Line::Whole(last))) if last == "last"));
        assert!(read_line(&mut reader, 1000).await.unwrap().is_none());
    }
}
