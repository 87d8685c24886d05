//! Prints what a signup mail costs in each built-in version, over all of its languages.

use std::hint::black_box;
use std::time::{Duration, Instant};

use onceword_contracts::{MailKind, MailModel};
use onceword_templates::{Circumstances, Template, all_built_in};

const ZONES: [&str; 5] = ["Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Asia/Tokyo", "UTC"];
/// A multiple of each version's count of languages, and of the zones.
const MAILS: usize = 240;
const ROUNDS: usize = 30;

fn main() {
    println!("version     localize  render  a mail (localize, render twice)  bytes");
    for source in all_built_in().iter().filter(|source| source.kind == MailKind::SIGNUP) {
        let template = Template::compile(source).expect("a built-in version compiles");
        let samples = Vec::from_iter(template.locales().map(|locale| template.smallest_sample(locale)));
        let mut models = Vec::from_iter(samples.into_iter().cycle().take(MAILS));

        let localize = micros_each(&mut models, |number, model| {
            let time_zone = Some(ZONES[number % ZONES.len()]);
            template.localize(model, Circumstances { time_zone, ..Default::default() }).unwrap();
        });
        let render = micros_each(&mut models, |_, model| drop(black_box(template.render(model))));
        let mails = models.iter().map(|model| template.render(model).unwrap());
        let bytes: usize = mails.map(|mail| mail.text.expose().len() + mail.html.expose().len()).sum();
        let (version, both) = (&source.version, localize + 2.0 * render);
        println!("{version:10} {localize:6.1} µs {render:4.1} µs {both:29.1} µs {:6}", bytes / MAILS);
    }
}

/// The fastest of many short stretches for each model, which other programs disturb the least.
fn micros_each(models: &mut [MailModel], work: impl Fn(usize, &mut MailModel)) -> f64 {
    let mut fastest = [Duration::MAX; MAILS];
    for _ in 0..ROUNDS {
        for (number, model) in models.iter_mut().enumerate() {
            let began = Instant::now();
            work(number, model);
            fastest[number] = fastest[number].min(began.elapsed());
        }
    }
    fastest.iter().sum::<Duration>().as_secs_f64() * 1e6 / MAILS as f64
}
