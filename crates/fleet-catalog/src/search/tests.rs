use std::cmp::Reverse;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

/// Ranks `(id, description)` pairs, split into indexes of `size`, and returns the ids with their scores.
fn ranked<'a>(tools: &[(&'a str, &'a str)], size: usize, query: &str) -> Vec<(&'a str, f32)> {
    let document = |&(id, description): &(&'a str, &'a str)| {
        let (group, name) = id.split_once('/').unwrap_or(("", id));
        Document { id, name, group, description, details: "" }
    };
    let indexes: Vec<Index> =
        tools.chunks(size).map(|part| Index::build(part.iter().map(document))).collect();
    let indexes: Vec<&Index> = indexes.iter().collect();
    rank(&indexes, query).map(|hit| (tools[hit.index * size + hit.document].0, hit.score)).collect()
}

#[test]
fn spellings_of_a_word_find_each_other() {
    for (text, query, found) in [
        ("list_pull-requests", "pull", true),
        ("getHTTPStatus", "http", true),
        ("getHTTPStatus", "status", true),
        ("base64Encode", "encoding", true),
        ("mergePDFs", "pdf", true),
        ("GitHub", "github", true),
        ("Creates branches", "BRANCH", true),
        ("Ｆｉｌｅ", "file", true),
        ("cafe\u{301}", "CAFÉ", true),
        ("café", "cafe", true),
        ("Straße", "STRASSE", true),
        ("Показать портфель", "портфеля", true),
        ("Создать отчёт", "отчеты", true),
        ("显示投资组合", "投资组合", true),
        ("查找一本书", "书", true),
        ("读取PDF文件", "pdf", true),
        ("ファイルを検索します", "ﾌｧｲﾙ", true),
        ("ค้นหาไฟล์ในเครื่อง", "ไฟล์", true),
        ("파일을 검색합니다", "파일", true),
        ("मौसम का पूर्वानुमान", "पूर्वानुमान", true),
        ("عرض الملفات", "الملفات", true),
        ("显示投资组合", "天气", false),
        ("the state of the art", "of the", false),
        ("anything", "", false),
        ("anything", "*?!", false),
    ] {
        assert_eq!(!ranked(&[("x/y", text)], 1, query).is_empty(), found, "{query} in {text}");
    }
}

#[test]
fn named_tools_come_first_and_ordinary_words_take_over_no_sentence() {
    let tools = [
        ("code/search_graph", ""),
        ("code/tracePath", ""),
        ("code/search_graph_trace_path", "Search the graph, trace a path, search my docs, get fleet status"),
        ("My Docs/search", ""),
        ("web/search", ""),
        ("web/get", ""),
        ("sky/forecast", "The weather for a city tomorrow"),
        ("fleet.status", ""),
    ];
    for (query, first) in [
        ("search_graph tracePath", &["code/search_graph", "code/tracePath"][..]),
        ("\"search_graph\",'TRACEPATH'", &["code/search_graph", "code/tracePath"]),
        ("weather for a city tomorrow, by search_graph.", &["code/search_graph"]),
        ("调用search_graph工具", &["code/search_graph"]),
        ("weather for a city tomorrow with My Docs/search", &["My Docs/search"]),
        ("weather for a city tomorrow (fleet.status)", &["fleet.status"]),
        ("weather for a city tomorrow with `get`", &["web/get"]),
        ("web/search", &["web/search"]),
        ("search", &["My Docs/search", "web/search"]),
        ("get and search_graph", &["code/search_graph", "web/get"]),
        ("search and get the weather for a city tomorrow", &["sky/forecast"]),
    ] {
        let mut ids: Vec<_> = ranked(&tools, 3, query).iter().take(first.len()).map(|hit| hit.0).collect();
        ids.sort_unstable();
        assert_eq!(ids, first, "{query}");
    }
}

#[test]
fn a_name_outweighs_a_description_and_that_outweighs_details() {
    let filler = Document { id: "x/y", name: "one", group: "x", description: "two", details: "three" };
    let index = Index::build([
        Document { details: "invoice", ..filler },
        Document { description: "invoice", ..filler },
        Document { name: "invoice", ..filler },
    ]);
    assert_eq!(rank(&[&index], "invoices").map(|hit| hit.document).collect::<Vec<_>>(), [2, 1, 0]);
}

#[test]
fn only_the_start_of_a_huge_text_is_read() {
    let huge = format!("early {} late", "я".repeat(1 << 20));
    for (text, query, hits) in
        [(&*huge, "early", 1), (&huge, "late", 0), ("early", &huge, 1), ("late", &huge, 0)]
    {
        assert_eq!(ranked(&[("x/y", text)], 1, query).len(), hits);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn order_is_by_score_then_id_however_documents_are_split(
        tools in prop::collection::btree_map("[xy]/[b-d_]{1,3}", "[b-d ]{0,12}", 0..12),
        size in 1..5usize,
        query in "[b-d_ ]{0,8}",
    ) {
        let mut tools: Vec<_> = tools.iter().map(|(id, text)| (id.as_str(), text.as_str())).collect();
        let whole = ranked(&tools, 12, &query);
        prop_assert!(whole.is_sorted_by_key(|&(id, score)| (Reverse(score), id)));
        tools.reverse();
        prop_assert_eq!(ranked(&tools, size, &query), whole);
    }

    #[test]
    fn any_id_finds_its_document_first(group in r"[^/\pC]{0,8}", name in r"\PC{0,8}", text in r"\PC{0,40}") {
        let id = format!("{group}/{name}x");
        let rival = format!("{id} {id} {text}");
        prop_assert_eq!(ranked(&[("rival/tool", &rival), (&id, &text)], 1, &id)[0].0, &id);
    }
}
