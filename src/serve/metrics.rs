//! The Prometheus metrics at `/metrics`.

use std::time::Duration;

use hyper::StatusCode;
use parvecmf::Status;
use prometheus::{
    Gauge, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
    core::Collector,
};

const DURATION_BUCKETS_SECONDS: [f64; 11] = [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.25, 1.0, 5.0];

pub struct Metrics {
    pub connections: IntGauge,
    pub refused_connections: IntCounter,
    pub cache_hits: IntCounter,
    requests: IntCounterVec,
    durations: HistogramVec,
    registry: Registry,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let durations = HistogramOpts::new(
            "parvecmf_request_duration_seconds",
            "Time from receiving a request's headers to its response",
        );
        let metrics = Self {
            connections: IntGauge::new("parvecmf_connections", "Open connections")?,
            refused_connections: IntCounter::new(
                "parvecmf_refused_connections_total",
                "Connections rejected at the connection limit",
            )?,
            cache_hits: IntCounter::new("parvecmf_cached_answers_total", "Response cache hits")?,
            requests: IntCounterVec::new(
                Opts::new("parvecmf_requests_total", "Requests handled"),
                &["route", "status"],
            )?,
            durations: HistogramVec::new(durations.buckets(DURATION_BUCKETS_SECONDS.into()), &["route"])?,
            registry: Registry::new(),
        };
        metrics.registry.register(Box::new(metrics.connections.clone()))?;
        metrics.registry.register(Box::new(metrics.refused_connections.clone()))?;
        metrics.registry.register(Box::new(metrics.cache_hits.clone()))?;
        metrics.registry.register(Box::new(metrics.requests.clone()))?;
        metrics.registry.register(Box::new(metrics.durations.clone()))?;
        Ok(metrics)
    }

    pub fn record_request(&self, route: &str, status: StatusCode, duration: Duration) {
        self.requests.with_label_values(&[route, status.as_str()]).inc();
        self.durations.with_label_values(&[route]).observe(duration.as_secs_f64());
    }

    /// Encodes all metrics. A gauge that `status` does not provide is omitted, so that no stale value is scraped.
    pub fn encode_text(&self, status: Option<&Status>) -> String {
        let model = status.and_then(|status| status.model.as_ref());
        let read_count = |get_field: fn(&Status) -> u64| status.map(|status| get_field(status) as f64);
        let compute_age =
            |time: Option<i64>| time.map(|time| (jiff::Timestamp::now().as_second() - time).max(0) as f64);
        let gauges = [
            ("model_up", "1 if a model is serving", Some(f64::from(model.is_some()))),
            (
                "model_age_seconds",
                "Seconds since the serving model was trained",
                compute_age(model.map(|model| model.trained_at)),
            ),
            (
                "data_age_seconds",
                "Seconds since an ingest added a row",
                compute_age(status.and_then(|status| status.last_added_at)),
            ),
            (
                "model_behind",
                "1 if a stored change has not reached the model",
                read_count(|status| status.model_behind.into()),
            ),
            ("retrain_advised", "1 if retraining is advised", read_count(|status| status.retrain_advised.into())),
            ("reviews", "Current reviews", read_count(|status| status.reviews)),
            ("events", "Stored events", read_count(|status| status.events)),
            ("users", "Users with a review or an event", read_count(|status| status.users)),
            ("items", "Items with a review or an event", read_count(|status| status.items)),
            ("disk_bytes", "The size of the store's files", read_count(|status| status.disk_bytes)),
        ];
        let mut families = self.registry.gather();
        for (name, help, value) in gauges {
            if let (Ok(gauge), Some(value)) = (Gauge::new(format!("parvecmf_{name}"), help), value) {
                gauge.set(value);
                families.extend(gauge.collect());
            }
        }
        TextEncoder::new().encode_to_string(&families).unwrap_or_default()
    }
}
