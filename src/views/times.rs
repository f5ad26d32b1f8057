//! Times as people read them.

use jiff::{Timestamp, tz::TimeZone};

use crate::domain::Time;

/// In this machine's time zone.
pub fn moment(time: Time) -> String {
    let stamp = Timestamp::from_millisecond((time.seconds() * 1e3) as i64);
    stamp.map_or("never".into(), |stamp| {
        stamp.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
    })
}

/// To two or three digits.
pub fn span(seconds: f64) -> String {
    match seconds.max(0.0) {
        short @ ..1.0 => format!("{:.0}ms", short * 1e3),
        seconds @ ..10.0 => format!("{seconds:.1}s"),
        seconds @ ..120.0 => format!("{seconds:.0}s"),
        seconds @ ..7_200.0 => format!("{:.0}m", seconds / 60.0),
        seconds @ ..172_800.0 => format!("{:.0}h", seconds / 3_600.0),
        seconds => format!("{:.0}d", seconds / 86_400.0),
    }
}

/// With no offset, it is in `zone`.
pub fn parse_moment(typed: &str, zone: jiff::tz::TimeZone) -> Result<Time, String> {
    let local = || Ok(typed.parse::<jiff::civil::DateTime>()?.to_zoned_datetime(zone)?.timestamp());
    let moment = typed.parse::<jiff::Timestamp>().or_else(|_| local());
    let moment = moment.map_err(|_: jiff::Error| "expected a date or a moment, such as 2026-03-01T02:30")?;
    Ok(Time::from_seconds(moment.as_second() as f64))
}
