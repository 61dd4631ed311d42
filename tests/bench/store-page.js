// The browser side of the storage benchmark.
import {
  benchmarkAppend,
  benchmarkBulkLoad,
  benchmarkCompaction,
  benchmarkOpen,
  benchmarkPaging,
} from './store-comparison.js';
import { benchmarkBranchSwitch, benchmarkGrowth, benchmarkMemory, benchmarkRegenerate } from './store-growth.js';
import { benchmarkList } from './store-list.js';
import { benchmarkPaste } from './store-paste.js';
import { benchmarkPhotos } from './store-photos.js';
import { benchmarkPreview, benchmarkStreaming, benchmarkToolSteps } from './store-turns.js';

/**
 * The benchmarks by group name. Each returns rows: `{ work, times }` for a comparison of stores,
 * `{ work, small, large }` for growth, and `{ work, value, unit, limit? }` for any other measurement.
 */
export const benchmarks = {
  open: benchmarkOpen,
  page: benchmarkPaging,
  append: benchmarkAppend,
  load: benchmarkBulkLoad,
  compact: benchmarkCompaction,
  list: benchmarkList,
  growth: benchmarkGrowth,
  regenerate: benchmarkRegenerate,
  branch: benchmarkBranchSwitch,
  memory: benchmarkMemory,
  streaming: benchmarkStreaming,
  tools: benchmarkToolSteps,
  preview: benchmarkPreview,
  photos: benchmarkPhotos,
  paste: benchmarkPaste,
};
