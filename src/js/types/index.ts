export type * from './client.js';
export type * from './memory.js';
export type * from './messages.js';
export type * from './options.js';
export type * from './plugins.js';
export type * from './session.js';
export type * from './sessions.js';
export type * from './settings.js';
