//! Lets a request in or sheds it, once its body is read. Shedding comes before routes, spans and log
//! lines, so that a flood leaves the processor to the requests that were let in.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use actix_web::body::{EitherBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::RETRY_AFTER;
use actix_web::middleware::Next;
use actix_web::web::{Bytes, Data};
use actix_web::{HttpMessage, HttpResponse};
use onceword_contracts::{MailKind, Problem, Queue};
use onceword_instruments::trace;
use onceword_settings::Settings;
use tokio::sync::Semaphore;

use super::body::Body;
use super::budget::BUDGET_BYTES;
use crate::apps::Apps;
use crate::failure::{PROBLEM_JSON, UNAVAILABLE_RETRY_SECONDS, unavailable};
use crate::{sending, supabase};

/// The requests shed within this time share one span, one log line, and so one `trace_id`.
const NOTICE_LIFETIME: Duration = Duration::from_secs(1);

/// Among several applications, one may hold this many places for each that is still free. So a flood takes three
/// quarters of a room, a second flood three quarters of the rest, and a quiet application finds a place.
const HELD_PER_FREE_PLACE: usize = 3;

/// Each kind of work has its own room, so that a flood of signups cannot shut recovery out.
#[derive(Clone, Copy)]
pub enum Area {
    Signup,
    Recovery,
    Other,
}

impl Area {
    pub const ALL: [Self; 3] = [Self::Signup, Self::Recovery, Self::Other];

    pub fn as_str(self) -> &'static str {
        ["signup", "recovery", "other"][self as usize]
    }

    /// `None` for the documents, which cost too little to need a place. Where a route takes any kind of mail, the room
    /// is that of the kind's queue.
    fn of(path: &str, body: &[u8]) -> Option<Self> {
        let of_kind = |kind: Option<MailKind>| match kind.map(MailKind::queue) {
            Some(Queue::Recovery) => Self::Recovery,
            _ => Self::Signup,
        };
        match path.split('/').nth(2)? {
            "signup" => Some(Self::Signup),
            "password-reset" | "email-change" => Some(Self::Recovery),
            "messages" if path == "/v1/messages" => Some(of_kind(sending::kind_in(body))),
            "hooks" => Some(of_kind(supabase::kind_in(body))),
            "messages" | "events" | "webhooks" => Some(Self::Other),
            _ => None,
        }
    }
}

/// The places that one application holds in each room.
#[derive(Default)]
pub struct InFlight([Arc<AtomicUsize>; Area::ALL.len()]);

/// Counts a request as its application's until it is dropped.
pub struct HeldPlace(Arc<AtomicUsize>);

impl Drop for HeldPlace {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

pub struct InFlightLimits {
    rooms: [Semaphore; Area::ALL.len()],
    is_shared: bool,
    refusal: Box<Problem>,
    notice: Mutex<Option<(Instant, Bytes)>>,
}

pub async fn admit<B: MessageBody>(
    (apps, admission): (Data<Apps>, Data<InFlightLimits>),
    request: ServiceRequest,
    next: Next<B>,
) -> actix_web::Result<ServiceResponse<EitherBody<B>>> {
    let body = request.extensions().get().and_then(|Body(body)| body.as_ref().ok().cloned());
    let Some(area) = Area::of(request.match_info().as_str(), &body.unwrap_or_default()) else {
        return Ok(next.call(request).await?.map_into_left_body());
    };
    request.extensions_mut().insert(area);
    let was_crowded_out = request.extensions().get().is_some_and(Body::was_crowded_out);
    let (Ok(_place), false) = (admission.rooms[area as usize].try_acquire(), was_crowded_out) else {
        return Ok(request.into_response(admission.shed(&apps, area)).map_into_right_body());
    };
    Ok(next.call(request).await?.map_into_left_body())
}

impl InFlightLimits {
    pub fn new(settings: &Settings) -> Self {
        let places = settings.api.max_in_flight;
        let refusal = unavailable(&format!(
            "The service is shedding load. At once, it takes api.max_in_flight ({places}) requests of each kind, \
             and {} MiB of large requests.",
            BUDGET_BYTES >> 20
        ));
        let rooms = std::array::from_fn(|_| Semaphore::new(places));
        Self { rooms, is_shared: settings.apps.are_several(), refusal, notice: Mutex::default() }
    }

    /// For an admitted request, once its application is known. Refuses it if that has its share of the room.
    pub fn hold(&self, area: Area, in_flight: &InFlight) -> Result<HeldPlace, Box<Problem>> {
        let place = HeldPlace(in_flight.0[area as usize].clone());
        let held = place.0.fetch_add(1, Ordering::Relaxed);
        if self.is_shared && held > HELD_PER_FREE_PLACE * self.rooms[area as usize].available_permits() {
            return Err(self.refusal.clone());
        }
        Ok(place)
    }

    fn shed(&self, apps: &Apps, area: Area) -> HttpResponse {
        apps.metrics.shed(area, &self.refusal, &apps.default_app().policy_version);
        HttpResponse::ServiceUnavailable()
            .insert_header((RETRY_AFTER, UNAVAILABLE_RETRY_SECONDS))
            .content_type(PROBLEM_JSON)
            .body(self.document())
    }

    fn document(&self) -> Bytes {
        let mut notice = self.notice.lock().unwrap();
        notice.take_if(|(written_at, _)| written_at.elapsed() > NOTICE_LIFETIME);
        let (_, document) = notice.get_or_insert_with(|| {
            let _span = tracing::info_span!(parent: None, "shed load").entered();
            tracing::warn!("shedding load");
            let problem = Problem { trace_id: trace::current_trace_id(), ..*self.refusal.clone() };
            (Instant::now(), serde_json::to_vec(&problem).unwrap_or_default().into())
        });
        document.clone()
    }
}
