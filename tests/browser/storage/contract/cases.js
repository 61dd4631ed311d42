import { changeCases } from './changes.js';
import { corruptionCases } from './corruption.js';
import { commonCases } from './common.js';
import { indexedDbCases } from './indexeddb.js';
import { recordCases } from './records.js';

/** The contract's cases for each storage type. */
export const CASES = {
  memory: commonCases,
  indexeddb: { ...commonCases, ...indexedDbCases, ...recordCases, ...corruptionCases, ...changeCases },
};
