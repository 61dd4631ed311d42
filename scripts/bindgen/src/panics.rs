//! Turns every panic into a bare trap, as nightly Rust's `immediate-abort` does.
//!
//! A release has no panic hook, so a panic's message and location are never shown. Removing them shrinks the wasm.

use std::collections::HashSet;

use walrus::{
    ConstExpr, DataKind, FunctionId, LocalFunction, Module,
    ir::{self, Instr, InstrSeq, InstrSeqId, Visitor, VisitorMut},
};

pub fn replace_with_traps(module: &mut Module) {
    let panics =
        module.funcs.iter_local().filter(|(_, body)| never_returns(body)).map(|(id, _)| id).collect();
    let mut replacer = PanicCallReplacer { panics };
    for function in module.funcs.iter_mut() {
        // Only panic messages use `Debug`, whose functions stay reachable through the call table.
        let is_debug = function.name.as_ref().is_some_and(|name| name.contains("fmt::Debug>::fmt"));
        let walrus::FunctionKind::Local(body) = &mut function.kind else { continue };
        let entry = body.entry_block();
        if is_debug {
            body.block_mut(entry).instrs = vec![(ir::Unreachable {}.into(), Default::default())];
        }
        ir::dfs_pre_order_mut(&mut replacer, body, entry);
    }
}

fn never_returns(body: &LocalFunction) -> bool {
    let entry = body.entry_block();
    let mut finder = ExitFinder { entry, has_exit: false };
    ir::dfs_in_order(&mut finder, body, entry);
    !finder.has_exit && body.block(entry).last().is_some_and(|(last, _)| last.is_unreachable())
}

/// Finds early returns and branches that exit a function.
struct ExitFinder {
    entry: InstrSeqId,
    has_exit: bool,
}

impl Visitor<'_> for ExitFinder {
    fn visit_instr(&mut self, instr: &Instr, _: &walrus::InstrLocId) {
        self.has_exit |= match instr {
            Instr::Return(_) | Instr::ReturnCall(_) | Instr::ReturnCallIndirect(_) => true,
            Instr::Br(ir::Br { block }) | Instr::BrIf(ir::BrIf { block }) => *block == self.entry,
            Instr::BrTable(table) => table.default == self.entry || table.blocks.contains(&self.entry),
            _ => false,
        };
    }
}

struct PanicCallReplacer {
    panics: HashSet<FunctionId>,
}

impl VisitorMut for PanicCallReplacer {
    /// Replaces the call, and the straight-line code before it that only builds its message.
    fn start_instr_seq_mut(&mut self, code: &mut InstrSeq) {
        let is_panic = |instr: &Instr| matches!(instr, Instr::Call(call) if self.panics.contains(&call.func));
        let Some(call) = code.iter().position(|(instr, _)| is_panic(instr)) else { return };
        let message_instr_count =
            code[..call].iter().rev().take_while(|(instr, _)| is_straight_line(instr)).count();
        code.truncate(call - message_instr_count);
        code.push((ir::Unreachable {}.into(), Default::default()));
    }
}

fn is_straight_line(instr: &Instr) -> bool {
    use Instr::{Binop, Const, Load, LocalGet, LocalSet, LocalTee, Store, Unop};
    matches!(
        instr,
        Binop(_) | Const(_) | Load(_) | LocalGet(_) | LocalSet(_) | LocalTee(_) | Store(_) | Unop(_)
    )
}

/// Zeroes each `Location`, which is a pointer to a file name, its length, a line and a column.
pub fn erase_locations(module: &mut Module) {
    let Some(constants) = module.data.iter().find(|data| data.name.as_deref() == Some(".rodata")) else {
        return;
    };
    let DataKind::Active { offset: ConstExpr::Value(ir::Value::I32(base)), .. } = constants.kind else {
        return;
    };
    let bytes = &mut module.data.get_mut(constants.id()).value;
    let mut spans = Vec::new();
    for (index, words) in bytes.as_chunks::<4>().0.windows(4).enumerate() {
        let start = u32::from_le_bytes(words[0]).wrapping_sub(base as u32) as usize;
        let name = start..start + u32::from_le_bytes(words[1]) as usize;
        let is_file_name =
            |text: &[u8]| text.ends_with(b".rs\0") && text[..text.len() - 1].iter().all(u8::is_ascii_graphic);
        if bytes.get(name.start..=name.end).is_some_and(is_file_name) {
            spans.extend([name, index * 4..index * 4 + 16]);
        }
    }
    for span in spans {
        bytes[span].fill(0);
    }
}
