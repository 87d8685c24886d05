use std::convert::Infallible;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const HOSTS: [&str; 3] = ["gmail", "microsoft", "other"];

/// Some mail of one minute: its kind, provider and host, how much there is on average, and the chance of its use.
type Flow = (&'static str, &'static str, &'static str, f64, f64);

fn people(per_host: f64) -> Vec<Flow> {
    HOSTS.map(|host| ("signup", "main", host, per_host, 0.7)).into()
}

fn at(minute: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + TimeDelta::minutes(minute)
}

/// Each change, as the minute in which it was made, the host, and whether the trouble began.
fn changes(minutes: i64, flows: impl Fn(i64) -> Vec<Flow>) -> Vec<(i64, Option<String>, bool)> {
    let mut rng = StdRng::seed_from_u64(1);
    let (mut counted, mut known, mut changes) = (Vec::new(), Vec::<Trouble>::new(), Vec::new());
    for minute in 0..minutes {
        let mut draw =
            |tries: f64, chance| (0..tries as i64).filter(|_| rng.random_bool(chance)).count() as i64;
        let count = |(kind, provider, mailbox, average, chance): Flow| {
            let sent = draw(average * 10.0, 0.1);
            let (stream, used) = (("default".into(), kind.into()), draw(sent as f64, chance));
            Count { stream, provider: provider.into(), mailbox: mailbox.into(), sent, delivered: 0, used }
        };
        let counts = Vec::from_iter(flows(minute).into_iter().map(count).filter(|count| count.sent > 0));
        counted.extend((!counts.is_empty()).then(|| Period {
            start: at(minute),
            end: at(minute + 1),
            counts,
        }));
        let Ok(news) =
            review(&known, at(minute + 1), |end, length| Ok::<_, Infallible>(sum(&counted, end, length)));
        for trouble in news {
            changes.push((minute, trouble.scope.mailbox.clone(), trouble.until.is_none()));
            known.retain(|other| (&other.scope, other.since) != (&trouble.scope, trouble.since));
            known.push(trouble);
        }
    }
    changes
}

fn sum(minutes: &[Period], end: Timestamp, length: i64) -> Option<Period> {
    let earlier = &minutes[..minutes.partition_point(|minute| minute.start < end)];
    let chosen = &earlier[earlier.len().saturating_sub(length as usize)..];
    let mut sums = BTreeMap::new();
    for count in chosen.iter().flat_map(|minute| &minute.counts) {
        let add = |sum: &mut Count| (sum.sent, sum.used) = (sum.sent + count.sent, sum.used + count.used);
        sums.entry((&count.stream, &count.provider, &count.mailbox))
            .and_modify(add)
            .or_insert_with(|| count.clone());
    }
    Some(Period {
        start: chosen.first()?.start,
        end: chosen.last()?.end,
        counts: sums.into_values().collect(),
    })
}

#[test]
fn steady_quiet_and_changing_traffic_raise_nothing() {
    for per_host in [0.1, 1.0, 6.0, 30.0, 200.0] {
        assert_eq!(changes(400, |_| people(per_host)), [], "{per_host} a minute");
    }
    assert_eq!(changes(300, |minute| people(if minute % 100 < 50 { 100.0 } else { 0.5 })), []);
}

#[test]
fn robots_and_mail_that_nobody_uses_raise_nothing() {
    for per_host in [0.1, 3.0, 40.0] {
        for (kind, hosts) in
            [("signup", &HOSTS[..1]), ("signup", &HOSTS[..]), ("security_notice", &HOSTS[1..2])]
        {
            let unused = hosts.iter().map(|&host| (kind, "main", host, 300.0, 0.0));
            let flows = |minute| {
                people(per_host).into_iter().chain(unused.clone().filter(|_| minute >= 200)).collect()
            };
            assert_eq!(changes(300, flows), [], "{kind} at {hosts:?}, beside {per_host} people a minute");
        }
    }
}

#[test]
fn a_host_that_gets_nothing_is_named_until_its_mail_takes_another_way() {
    for (per_host, within) in [(100.0, 1), (10.0, 6), (1.5, 35)] {
        let found = changes(900, |minute| {
            let mut flows = people(per_host);
            match minute {
                ..100 => {}
                100..600 => flows[1].4 = 0.0,
                _ => flows[1].1 = "spare",
            }
            flows
        });
        let [(began, Some(host), true), (ended, _, false)] = &found[..] else {
            panic!("{per_host}: {found:?}")
        };
        assert!(host == "microsoft" && (100..100 + within).contains(began), "{per_host}: {found:?}");
        assert!((600..600 + within).contains(ended), "{per_host}: {found:?}");
    }
}

#[test]
fn an_only_provider_that_delivers_nothing_is_named() {
    let lost = |(kind, provider, host, average, _): Flow| (kind, provider, host, average, 0.0);
    let found = changes(120, |minute| match minute {
        60..90 => people(40.0).into_iter().map(lost).collect(),
        _ => people(40.0),
    });
    assert_eq!(found, [(60, None, true), (90, None, false)]);
}

#[test]
fn robots_that_go_on_through_the_night_raise_nothing_once_a_night_is_known() {
    let found = changes(2100, |minute| {
        let is_night = (400..700).contains(&(minute % 1440));
        let robots = ("signup", "main", "other", 3.0, 0.0);
        vec![("signup", "main", "gmail", if is_night { 0.2 } else { 3.0 }, 0.7), robots]
    });
    assert!(found.iter().all(|(minute, ..)| *minute < 1440), "{found:?}");
}

#[test]
fn a_trouble_outlasts_a_quiet_night_and_ends_when_a_few_mails_are_used() {
    let found = changes(700, |minute| {
        let mut flows = people(if minute < 120 { 40.0 } else { 0.3 });
        flows[1].4 = if (100..600).contains(&minute) { 0.0 } else { 0.7 };
        flows
    });
    assert!(matches!(found[..], [(100, _, true), (600..650, _, false)]), "{found:?}");
}
