// `npm run test:long`: the property tests with many seeds, and the long browser tests.
import { runProgram } from './lib/programs.js';

const withSeeds = (count) => ({ env: { CHATFOLD_SEEDS: String(count), ...process.env } });

runProgram('cargo', ['test', '--test', 'engine', 'random_chats'], withSeeds(500));
runProgram(process.execPath, ['scripts/test.js', '--long', 'node', 'browser'], withSeeds(20));
