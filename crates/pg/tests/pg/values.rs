//! Random values of every type, as text.

use bennu_pg::Type;
use proptest::prelude::*;
use proptest::sample::select;

const TEXTS: &[(&str, &str)] = &[
    ("bool", "t|f"),
    ("int2", "-?[0-9]{1,4}|-32768|32767"),
    ("int4", "-?[0-9]{1,9}|-2147483648|2147483647"),
    ("int8", "-?[0-9]{1,18}|-9223372036854775808|9223372036854775807"),
    ("float4", r"-?[0-9]\.[0-9]{0,9}e-?[0-2]?[0-9]|NaN|-?Infinity|-?0"),
    ("float8", r"-?[0-9]\.[0-9]{0,18}e-?[0-2]?[0-9]{1,2}|NaN|-?Infinity|-?0"),
    ("numeric", r"-?[0-9]{1,45}\.[0-9]{0,30}|-?[01]\.0{0,3}|NaN|-?Infinity"),
    ("numeric(20,4)", r"-?[0-9]{1,15}\.[0-9]{0,6}"),
    ("text", r#"[a é😀"'\\{},\n]{0,20}|NULL"#),
    ("char(4)", "[ aé]{0,4}"),
    ("bytea", r"\\x([0-9a-f]{2}){0,20}"),
    ("uuid", "[0-9a-f]{32}"),
    ("date", "[1-3][0-9]{3}-0[1-9]-[12][1-8]( BC)?|-?infinity"),
    ("time", r"[01][0-9]:[0-5][0-9]:[0-5][0-9]\.[0-9]{1,6}|24:00"),
    ("timestamp", r"[1-3][0-9]{3}-0[1-9]-[12][1-8] [01][0-9]:[0-5][0-9]:00\.[0-9]{1,6}( BC)?|-?infinity"),
    ("timestamptz", r"(18|19|20)[0-9]{2}-(04|10)-0[1-7] 0[0-3]:[0-5][0-9]|-?infinity"),
    ("interval", r"-?[0-9]{1,3} mons -?[0-9]{1,3} days -?[0-9]{1,6}\.[0-9]{1,6} secs"),
    ("json", r#"\[ ?[0-9], ?"[a-c]"\]|null"#),
    (
        "jsonpath",
        r#"(strict )?-?\$(\.a|\[last - 1 to 2, \$n\]|\.\*\*| \? \(!\(@ > 1\.5\) \|\| @ starts with "é"\)){0,3}( \* 2)?"#,
    ),
    ("jsonb", r#"\{"[ab]{0,2}":-?[1-9]\.[0-9]{1,3},"[ab]":\[(true|"é\\n")?\]\}|[0-9]|null"#),
];

/// A type, and a few values of it or NULLs.
pub fn column() -> impl Strategy<Value = (Type, Vec<Option<String>>)> {
    select(TEXTS).prop_flat_map(|(name, _)| (Just(Type::parse(name).unwrap()), texts(name)))
}

/// Six values of the named type, or NULLs.
pub fn texts(name: &str) -> impl Strategy<Value = Vec<Option<String>>> + use<> {
    let &(_, pattern) = TEXTS.iter().find(|(known, _)| *known == name).unwrap();
    prop::collection::vec(prop::option::weighted(0.9, pattern), 6)
}
