//! The option that overrules list prices.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueHint};
use eve_instr_loader::decode_text;
use eve_instr_runtime::providers::Prices;

#[derive(Args)]
pub(crate) struct PriceArgs {
    /// A TOML file of prices, which overrule the providers' list prices
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    prices: Option<PathBuf>,
}

impl PriceArgs {
    pub(crate) fn read(&self) -> Result<Prices> {
        let Some(file) = &self.prices else { return Ok(Prices::default()) };
        let read = || -> Result<Prices> {
            let text = decode_text(&fs::read(file)?)?;
            Ok(Prices::from_toml(&text)?)
        };
        read().with_context(|| format!("cannot read the prices in {}", file.display()))
    }
}
