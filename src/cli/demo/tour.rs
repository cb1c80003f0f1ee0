//! `demo`.

use std::path::{Path, PathBuf};

use clap::Args;
use parvecmf::{
    Error, EvaluateOptions, ExplainRequest, IfMissing, IngestOptions, ListOptions, Method, Protocol, Reader,
    RecommendRequest, Request, SimilarRequest, TogetherRequest, Writer, WriterOptions,
    input::{ReadOptions, Source},
};

use super::simulation::{CATALOG_FILE, EXAMPLE_USER, LAST_DAY_FILE, ORDERS_FILE, REVIEWS_FILE, ShopSimulation};
use crate::cli::{
    context::Context,
    error::Result,
    output::{answer::print_answer, rows::OutputFormat},
    write::train::summarize_training,
};

const EXAMPLE_SEARCH: &str = "something to help me sleep";
const EXAMPLE_CART_ITEM: &str = "bronze-cut-spaghetti";

/// Run the main commands on a small synthetic food shop, in a temporary store
#[derive(Args)]
#[command(after_help = "Examples:\n  parvecmf demo\n  parvecmf demo --save shop")]
pub struct DemoCommand {
    /// Only write the shop's catalogue, reviews and orders to this directory, as CSV
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
}

impl DemoCommand {
    pub fn run_command(self, context: &mut Context) -> Result {
        let shop = ShopSimulation::simulate_sales();
        if let Some(directory) = self.save {
            return shop.save_files(&directory);
        }
        let directory = tempfile::tempdir().map_err(|cause| Error::Io { path: std::env::temp_dir(), cause })?;
        shop.save_files(directory.path())?;
        (context.output.format, context.store_path) = (OutputFormat::Table, directory.path().join("store"));
        print_line(context, "This food shop is invented, and so are its customers and their reviews.")?;
        load_sample_files(context, directory.path())?;
        let reader = context.open_reader()?;
        run_sample_queries(context, &reader)?;

        print_command(context, "evaluate --protocol time")?;
        let models = vec![Method::Blend, Method::RecentPopularity];
        let options = EvaluateOptions { protocol: Protocol::Time, models, ..EvaluateOptions::default() };
        let verdict = reader.evaluate(&options, &*context.terminal)?.verdict();
        print_line(context, &verdict.unwrap_or_default())?;
        print_line(context, "\nNow your own: `parvecmf ingest reviews.csv`, then `parvecmf recommend USER`.")
    }
}

fn load_sample_files(context: &mut Context, directory: &Path) -> Result {
    let progress = context.terminal.clone();
    let writer_options = WriterOptions { if_missing: IfMissing::Create, progress, ..WriterOptions::default() };
    let (mut writer, options) = (Writer::open_with(&context.store_path, writer_options)?, IngestOptions::default());
    let to_sources = |names: &[&str]| Vec::from_iter(names.iter().map(|name| Source::Path(directory.join(name))));
    print_command(context, &format!("catalog {CATALOG_FILE}"))?;
    let catalog = writer.catalog_files(&to_sources(&[CATALOG_FILE]), &ReadOptions::default(), &mut |_| Ok(()))?;
    print_line(context, &format!("{} items, with titles and prices", catalog.added))?;

    print_command(context, &format!("ingest {REVIEWS_FILE} {ORDERS_FILE}"))?;
    let initial_load = writer.ingest_files(&to_sources(&[REVIEWS_FILE, ORDERS_FILE]), &options, &mut |_| Ok(()))?;
    initial_load.training.iter().try_for_each(|training| print_line(context, &summarize_training(training)))?;

    print_command(context, &format!("ingest {LAST_DAY_FILE}"))?;
    let append = writer.ingest_files(&to_sources(&[LAST_DAY_FILE]), &options, &mut |_| Ok(()))?;
    let (added, users, items) = (append.added, append.users_resolved, append.items_resolved);
    print_line(context, &format!("{added} new reviews; only their {users} users and {items} items are solved again"))
}

fn run_sample_queries(context: &mut Context, reader: &Reader) -> Result {
    let list = ListOptions { n: 3, ..ListOptions::default() };
    print_command(context, &format!("similar --text \"{EXAMPLE_SEARCH}\" -n 3"))?;
    let request = SimilarRequest { text: Some(EXAMPLE_SEARCH.into()), list: list.clone(), ..SimilarRequest::default() };
    print_answer(&mut context.output, &context.terminal, reader, &Request::Similar(request))?;

    print_command(context, &format!("recommend {EXAMPLE_USER} -n 3"))?;
    let request =
        RecommendRequest { users: vec![EXAMPLE_USER.into()], list: list.clone(), ..RecommendRequest::default() };
    print_answer(&mut context.output, &context.terminal, reader, &Request::Recommend(request))?;
    if let Some(best) = reader.recommend(EXAMPLE_USER, &list)?.into_iter().next() {
        print_command(context, &format!("explain {EXAMPLE_USER} {}", best.item))?;
        print_answer(
            &mut context.output,
            &context.terminal,
            reader,
            &Request::Explain(ExplainRequest { user: EXAMPLE_USER.into(), item: best.item }),
        )?;
    }

    print_command(context, &format!("together {EXAMPLE_CART_ITEM} -n 3"))?;
    print_answer(
        &mut context.output,
        &context.terminal,
        reader,
        &Request::Together(TogetherRequest { items: vec![EXAMPLE_CART_ITEM.into()], list }),
    )
}

/// Prints the command line that produces the output that follows.
fn print_command(context: &mut Context, command: &str) -> Result {
    print_line(context, &format!("\n$ parvecmf {command}"))
}

fn print_line(context: &mut Context, text: &str) -> Result {
    writeln!(context.output.as_writer(), "{text}")?;
    Ok(context.output.flush()?)
}
