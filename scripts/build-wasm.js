// Builds the Rust core into dist/chatfold.wasm and src/js/generated/: both wasm modules, or those named as arguments.
// CHATFOLD_WASM=quick skips the slow size steps. CHATFOLD_WASM=profile keeps function names. Both keep panic messages.
import { createHash } from 'node:crypto';
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { gzipSync } from 'node:zlib';
import { generatedNotice, renameInGlue, wrapGlue, wrapGlueTypes } from './lib/glue.js';
import { pack, packVerbatim } from './lib/pack.js';
import { captureOutput, runProgram } from './lib/programs.js';
import { fromRoot, writeAtomically } from './lib/project.js';
import { readCargoMetadata, ensureWasmTarget, wasmTarget } from './lib/rust.js';

const llvmFlags = [
  // Partial redundancy elimination duplicates loads across branches, and loop strength reduction adds locals.
  '-enable-load-pre=false',
  '-disable-lsr',
  // Small stack frames have short, repetitive offsets.
  '-inline-max-stacksize=48',
  // One `memory.copy` is shorter than several loads and stores.
  '-max-store-memcpy=1',
  '-max-store-memmove=1',
];
const wasmOptFlags = {
  release: [
    // Rebuilding the control flow between the rounds finds shorter code.
    ...['-Oz', '--flatten', '--rereloop', '-Oz', '-Oz', '--low-memory-unused'],
    // Large inlined bodies lengthen every local's and branch's index.
    '--one-caller-inline-max-function-size=200',
    // These two remove repetition, which compresses better than what replaces it.
    ...['--skip-pass=local-cse', '--skip-pass=merge-similar-functions'],
    // Engines ignore alignment hints, and uniform ones compress better.
    '--dealign',
    ...['--debuginfo', '--strip-producers'],
  ],
  profile: ['-Oz', '--debuginfo'],
  quick: [],
};
const mode = process.env.CHATFOLD_WASM || 'release';
if (!Object.hasOwn(wasmOptFlags, mode)) {
  throw new Error(`CHATFOLD_WASM is "${mode}". It must be one of: ${Object.keys(wasmOptFlags).join(', ')}.`);
}
const keepsPanicMessages = mode !== 'release';
const cargoProfile = mode === 'quick' ? 'quick' : 'release';

const wasmModules = {
  session: {
    cargoFlags: [],
    exported: { keyword: 'class', name: 'Core' },
    outputs: {
      wasm: fromRoot('dist/chatfold.wasm'),
      packed: fromRoot('src/js/generated/wasm.ts'),
      glue: fromRoot('src/js/generated/bindings.js'),
      glueTypes: fromRoot('src/js/generated/bindings.d.ts'),
    },
  },
  context: {
    cargoFlags: ['--no-default-features'],
    exported: { keyword: 'function', name: 'run' },
    outputs: {
      packed: fromRoot('src/js/generated/context-wasm.ts'),
      glue: fromRoot('src/js/generated/context-bindings.js'),
      glueTypes: fromRoot('src/js/generated/context-bindings.d.ts'),
    },
  },
};
const moduleNames = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(wasmModules);
for (const name of moduleNames) {
  if (!Object.hasOwn(wasmModules, name))
    throw new Error(`The module name is "${name}". It must be one of: ${Object.keys(wasmModules).join(', ')}.`);
}

/** Returns the path of the module. The next build overwrites it. */
function compileCrate({ packages, target_directory }, cargoFlags) {
  // Panic locations name source files. Without this, the build machine's paths would ship in the wasm.
  const crateDirectories = packages
    .filter((crate) => crate.source)
    .map((crate) => dirname(dirname(crate.manifest_path)));
  const prefixes = new Set([...crateDirectories, captureOutput('rustc', ['--print', 'sysroot'])]);
  const flags = [...prefixes].map((prefix) => `--remap-path-prefix=${prefix}${sep}=`);
  const features = keepsPanicMessages ? ['--features=panic-messages'] : [];
  // Cargo skips link-time optimization if it also builds the rlib.
  const buildArguments = [
    'rustc',
    '--lib',
    '--crate-type=cdylib',
    '--profile',
    cargoProfile,
    '--target',
    wasmTarget,
    ...cargoFlags,
    ...features,
  ];
  runProgram('cargo', [...buildArguments, '--', ...llvmFlags.map((flag) => `-Cllvm-args=${flag}`)], {
    env: { ...process.env, CARGO_ENCODED_RUSTFLAGS: flags.join('\x1f') },
  });
  return join(target_directory, wasmTarget, cargoProfile, 'chatfold.wasm');
}

const getCargoRunArguments = (name) => ['run', '--package=bindgen', `--bin=${name}`, '--'];

const runWasmOpt = (path, flags) =>
  captureOutput(process.execPath, [fromRoot('node_modules/binaryen/bin/wasm-opt'), path, ...flags, '--output', path]);

/** Import names end in incompressible hashes, and appear in both the module and its glue. Returns the name table. */
const minifyNames = (path) =>
  JSON.parse(
    runWasmOpt(path, ['--minify-imports-and-exports-and-modules', '--strip-debug', '--strip-target-features']),
  );

/** Each operand stream compresses best in its own block, so a block starts at each of the `bounds`. */
function compressWithGzip(wasm, bounds) {
  if (mode !== 'release') return gzipSync(wasm);
  return runProgram('cargo', [...getCargoRunArguments('zopfli-gzip'), ...new Set(bounds.map(String))], {
    input: wasm,
    encoding: 'buffer',
    stdio: ['pipe', 'pipe', 'inherit'],
  });
}

function generateOutputs(moduleName, compiledPath, outputDirectory) {
  const { exported, outputs } = wasmModules[moduleName];
  runProgram('cargo', [
    ...getCargoRunArguments('bindgen'),
    compiledPath,
    outputDirectory,
    ...(keepsPanicMessages ? [] : ['--strip-panics']),
  ]);
  const wasmPath = join(outputDirectory, 'chatfold_bg.wasm');
  const readOutput = (name) => readFileSync(join(outputDirectory, name), 'utf8');
  let glue = wrapGlue(readOutput('chatfold.js'), exported);
  if (mode !== 'quick') runWasmOpt(wasmPath, wasmOptFlags[mode]);
  if (mode === 'release') {
    // For size profilers: the release code with function names. A profile build would also contain panic code.
    copyFileSync(wasmPath, join(outputDirectory, 'named.wasm'));
    glue = renameInGlue(glue, minifyNames(wasmPath));
  }
  const wasm = readFileSync(wasmPath);
  const { packed, layout } = mode === 'quick' ? packVerbatim(wasm) : pack(wasm);
  const compressed = compressWithGzip(packed, layout.bounds);

  writeAtomically(outputs.glue, glue);
  writeAtomically(outputs.glueTypes, wrapGlueTypes(readOutput('chatfold.d.ts'), exported));
  if (outputs.wasm) writeAtomically(outputs.wasm, wasm);
  writeAtomically(
    outputs.packed,
    `${generatedNotice}
export const packedWasm: string = '${compressed.toString('base64')}';
export const layout = ${JSON.stringify(layout)};
`,
  );
  console.error(`${moduleName} wasm (${mode}): ${wasm.length} bytes, ${compressed.length} in gzip`);
}

function computeFingerprint(paths) {
  const hash = createHash('sha256').update(mode);
  for (const path of paths) hash.update(existsSync(path) ? readFileSync(path) : 'missing');
  return hash.digest('hex');
}

const buildScripts = [
  'scripts/build-wasm.js',
  'scripts/lib/glue.js',
  'scripts/lib/instructions.js',
  'scripts/lib/pack.js',
  'src/js/unpack.ts',
  'scripts/bindgen/src/main.rs',
  'scripts/bindgen/src/panics.rs',
  'scripts/bindgen/src/bin/zopfli-gzip.rs',
  'node_modules/binaryen/package.json',
];

ensureWasmTarget();
const metadata = readCargoMetadata();

for (const moduleName of moduleNames) {
  const { cargoFlags, outputs } = wasmModules[moduleName];
  const compiledPath = compileCrate(metadata, cargoFlags);
  const outputDirectory = join(metadata.target_directory, 'bindings', moduleName);
  const fingerprintPath = join(outputDirectory, 'fingerprint');
  const trackedPaths = [compiledPath, ...buildScripts.map((path) => fromRoot(path)), ...Object.values(outputs)];
  if (!existsSync(fingerprintPath) || readFileSync(fingerprintPath, 'utf8') !== computeFingerprint(trackedPaths)) {
    generateOutputs(moduleName, compiledPath, outputDirectory);
    writeAtomically(fingerprintPath, computeFingerprint(trackedPaths));
  }
}
