mod fixtures;
mod required_tables;
mod retrieval;
mod training;
mod update;
