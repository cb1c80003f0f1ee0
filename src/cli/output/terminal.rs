//! Progress bars, notices and warnings, on standard error.

use std::{
    io::{self, IsTerminal, Write},
    sync::RwLock,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use parvecmf::Progress;

use super::cell::strip_control_characters;

#[derive(Clone, Copy, PartialEq)]
pub enum Verbosity {
    Quiet,
    Normal,
}

pub struct Terminal {
    verbosity: Verbosity,
    bar: RwLock<Option<ProgressBar>>,
}

impl Terminal {
    pub fn new(verbosity: Verbosity) -> Self {
        Self { verbosity, bar: RwLock::default() }
    }

    pub fn clear_bar(&self) {
        self.replace_bar(None);
    }

    fn replace_bar(&self, bar: Option<ProgressBar>) {
        if let Some(previous) = self.bar.write().ok().and_then(|mut current| std::mem::replace(&mut *current, bar)) {
            previous.finish_and_clear();
        }
    }

    fn get_bar(&self) -> Option<ProgressBar> {
        self.bar.read().ok()?.clone()
    }
}

impl Progress for Terminal {
    fn phase(&self, name: &'static str, steps: u64) {
        if self.verbosity == Verbosity::Quiet || !io::stderr().is_terminal() {
            return;
        }
        self.clear_bar();
        let template = match (steps, name) {
            (0, "read") => "{msg:9} {spinner} {human_pos} rows",
            (0, _) => "{msg:9} {spinner} {elapsed}",
            _ => "{msg:9} {bar:40} {percent:>3}%  {eta} left",
        };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(steps).with_style(style).with_message(name);
        bar.enable_steady_tick(Duration::from_millis(100));
        self.replace_bar(Some(bar));
    }

    fn advance(&self, steps: u64) {
        self.get_bar().inspect(|bar| bar.inc(steps));
    }

    fn notice(&self, message: &str) {
        if self.verbosity != Verbosity::Quiet {
            self.warning(message);
        }
    }

    fn warning(&self, message: &str) {
        let print = || drop(writeln!(io::stderr(), "{}", strip_control_characters(message)));
        match self.get_bar() {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}
