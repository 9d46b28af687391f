//! Guarantees of `fetch` that the answers recorded from Node do not cover.

use std::net::TcpListener;

use crate::project::Project;
use crate::server;

#[test]
fn no_error_repeats_a_secret() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let calls = [
        format!("fetch('http://ann:SECRET@{closed}/')"),
        format!("fetch('http://{closed}/SECRET?key=SECRET')"),
        "fetch('http://ann:SECRET@bad host/')".to_owned(),
        "fetch('undefined/v1?key=SECRET')".to_owned(),
        "fetch(new URL('//ann:SECRET@'))".to_owned(),
        "fetch(server, { headers: { authorization: 'SECRET\\nx' } })".to_owned(),
        format!("fetch(`${{server}}?status=302 Found&header=location: http://a:SECRET@{closed}`)"),
    ];
    for call in calls {
        let printed = format!("try {{ await {call} }} catch (e) {{ return util.inspect(e) }}");
        let printed = Project::new().answer(&printed);
        assert!(printed.contains("TypeError") && !printed.contains("SECRET"), "{call}: {printed}");
    }
}

#[test]
fn a_refused_connection_names_its_origin() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let cause =
        format!("fetch('http://{closed}/').catch(({{ cause }}) => [cause.code, cause.message])");
    let cause = Project::new().answer(&cause);
    assert!(cause.starts_with(&format!(r#"["ECONNREFUSED","http://{closed}: "#)), "{cause}");
}

#[test]
fn credentials_do_not_follow_a_redirect_to_another_origin() {
    for (target, expected) in
        [(server::address(), r#"["k","c"]"#), (&server::start(), "[null,null]")]
    {
        let seen = format!(
            "const init = {{ headers: {{ authorization: 'k', cookie: 'c' }} }}; \
             const reply = await fetch(`${{server}}?status=307 Moved&header=location: {target}`, init); \
             const {{ headers }} = await reply.json(); \
             return [headers.authorization ?? null, headers.cookie ?? null]"
        );
        assert_eq!(Project::new().answer(&seen), expected);
    }
}

#[test]
fn an_endless_response_is_refused_at_the_limit() {
    let cause = "(await fetch(`${server}/endless`)).text().catch(({ cause }) => cause.message)";
    let cause = Project::new().answer(cause);
    assert!(cause.ends_with("the response is over the limit of 64 MiB\""), "{cause}");
}
