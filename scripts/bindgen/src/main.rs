//! `bindgen INPUT.wasm OUT_DIR [--strip-panics]` writes the module, its JavaScript glue and the glue's types.
//! It builds in a fraction of wasm-bindgen-cli's time, and always matches the crate's wasm-bindgen.

mod panics;

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (input, output_directory, strip_panics) = match arguments.as_slice() {
        [input, output_directory] => (input, output_directory, false),
        [input, output_directory, flag] if flag == "--strip-panics" => (input, output_directory, true),
        _ => bail!("usage: bindgen INPUT.wasm OUT_DIR [--strip-panics]"),
    };
    let mut output = Bindgen::new()
        .input_path(input)
        .out_name("chatfold")
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .generate_output()?;
    if strip_panics {
        panics::replace_with_traps(output.wasm_mut());
        panics::erase_locations(output.wasm_mut());
    }
    output.emit(output_directory)
}
