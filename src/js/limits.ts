// Limits shared by several entry points. The engine's own limits are in `types/generated.ts`.

export const MIB = 2 ** 20;
/** The maximum nesting depth of JSON from an app or a model. */
export const MAX_DEPTH = 100;
