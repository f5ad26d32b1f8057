//! Answers to Python's own requests of the system: clock, sleep, entropy, environment, unmounted paths.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use monty_pool::ResumeValue;
use monty_types::{
    CallArgs, MontyDate, MontyDateTime, MontyObject,
    unstable::{MontyNode, node},
};

use super::{FileCall, FutureId, Host, Position, Session};
use crate::domain::{Result, Time, raise::Raise};

const MOST_ENTROPY: i64 = 65_536;

pub fn answer(
    session: &mut Session,
    host: &mut dyn Host,
    id: FutureId,
    name: &str,
    arguments: &CallArgs,
    position: Position,
) -> Result<ResumeValue> {
    if let Some(call) = FileCall::read(name, arguments)
        && let Some(answer) = host.file(session, call, position)?
    {
        return Ok(answer.map_or_else(|raise| ResumeValue::Error(raise.into()), ResumeValue::Return));
    }
    let first = arguments.arg(0);
    let raise = |kind, message: String| Ok(ResumeValue::Error(Raise::new(kind, message).into()));
    let value = match name {
        "time.time" | "date.today" | "datetime.now" => {
            let Some(now) = host.clock()? else { return raise("OSError", "the clock is not granted".into()) };
            match name {
                "time.time" => MontyObject::float(now.seconds()),
                _ => civil_time(now, name == "date.today", first.map(node)),
            }
        }
        "time.sleep" | "asyncio.sleep" => {
            let seconds = first.and_then(|seconds| seconds.as_float()).unwrap_or_default();
            let duration = Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX);
            if name == "asyncio.sleep" && host.begin_sleep(session, id, duration, position)? {
                return Ok(ResumeValue::Future);
            }
            host.sleep(session, duration, position)?;
            MontyObject::none()
        }
        "os.urandom" => match first.and_then(|size| size.as_int()) {
            Some(size @ 0..=MOST_ENTROPY) => {
                MontyObject::bytes(hex::decode(host.entropy(size as usize)?).unwrap_or_default())
            }
            _ => return raise("ValueError", format!("os.urandom gives at most {MOST_ENTROPY} bytes at a time")),
        },
        "os.getenv" => match host.environment(first.and_then(|name| name.as_str()))?.into_values().next() {
            Some(value) => MontyObject::string(value),
            None => arguments
                .arg(1)
                .or(arguments.kwarg("default"))
                .map_or(MontyObject::none(), |default| default.to_owned()),
        },
        "os.environ" => {
            let variables = host.environment(None)?.into_iter();
            MontyObject::dict(variables.map(|(name, value)| (MontyObject::string(name), MontyObject::string(value))))
        }
        "Path.exists" | "Path.is_file" | "Path.is_dir" | "Path.is_symlink" => MontyObject::bool(false),
        // Monty's default: `PermissionError` for a path, `ModuleNotFoundError` for an import.
        _ => return Ok(ResumeValue::NotHandled),
    };
    Ok(ResumeValue::Return(value))
}

fn civil_time(now: Time, date_only: bool, zone: Option<&MontyNode>) -> MontyObject {
    let zone = zone.and_then(|zone| if let MontyNode::TimeZone(zone) = zone { Some(zone) } else { None });
    let instant = Timestamp::from_microsecond((now.seconds() * 1e6).round() as i64).unwrap_or_default();
    let offset = zone.map_or_else(|| TimeZone::system().to_offset(instant).seconds(), |zone| zone.offset_seconds);
    let at = TimeZone::UTC.to_datetime(instant).saturating_add(SignedDuration::from_secs(offset.into()));
    let year = at.year().into();
    let month = at.month().unsigned_abs();
    let day = at.day().unsigned_abs();
    if date_only {
        return MontyObject::date(MontyDate { year, month, day });
    }
    MontyObject::datetime(MontyDateTime {
        year,
        month,
        day,
        hour: at.hour().unsigned_abs(),
        minute: at.minute().unsigned_abs(),
        second: at.second().unsigned_abs(),
        microsecond: at.subsec_nanosecond().unsigned_abs() / 1000,
        offset_seconds: zone.map(|zone| zone.offset_seconds),
        timezone_name: zone.and_then(|zone| zone.name.clone()),
    })
}
