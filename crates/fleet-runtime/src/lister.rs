//! Reads a server's lists, page by page.

use std::{collections::HashSet, time::Duration};

use arbora_kernel::{Error, Json, Object};
use fleet_catalog::{List, Listing};

use crate::{Request, ToolServer};

const MOST_PAGES: usize = 20_000;
const MOST_BYTES: usize = 64 << 20;
const METHOD_NOT_FOUND: i64 = -32601;

/// Replaces one list of `listing`. After a fault it holds what was read, with a warning, and this gives false.
pub(crate) async fn read(
    server: &dyn ToolServer,
    list: List,
    listing: &mut Listing,
    time_left: impl Fn() -> Duration,
) -> bool {
    let mut items = Vec::new();
    // Some servers have tools and declare no capability at all.
    let offered = list == List::Tools || server.greeting().capabilities.contains_key(list.capability());
    let result = if offered { pages(server, list, &mut items, time_left).await } else { Ok(()) };
    let read = items.len();
    listing.set(list, items);
    result
        .map_err(|fault| listing.warn(list, format!("{} stopped after {read} items: {fault}", list.method())))
        .is_ok()
}

async fn pages(
    server: &dyn ToolServer,
    list: List,
    items: &mut Vec<Json>,
    time_left: impl Fn() -> Duration,
) -> Result<(), String> {
    let (mut params, mut cursors, mut bytes) = (Object::new(), HashSet::new(), 0);
    loop {
        let mut page = match server.request(Request::new(list.method(), params, time_left())).await {
            Ok(page) => page,
            Err(failure) => {
                let error: Error = failure.into_error();
                let absent = cursors.is_empty() && error.detail("code") == Some(METHOD_NOT_FOUND);
                return if absent { Ok(()) } else { Err(error.message) };
            }
        };
        bytes += page.size();
        items.extend(page.get(list.member()).and_then(Json::items).ok_or("a page holds no list")?);
        let Some(cursor) = page.take("nextCursor").filter(|cursor| cursor.bytes() != "\"\"") else {
            return Ok(());
        };
        if !cursors.insert(cursor.clone()) {
            return Err("a cursor came twice".into());
        }
        if cursors.len() == MOST_PAGES || bytes > MOST_BYTES {
            return Err(format!("it is past the limit of {MOST_PAGES} pages or {} MiB", MOST_BYTES >> 20));
        }
        params = Object::new().with("cursor", cursor);
    }
}
