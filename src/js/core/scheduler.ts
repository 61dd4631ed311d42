/** Yields to the event loop so that the page can paint. Unlike a timer, a message is not throttled in a hidden tab. */
export function yieldNow(): Promise<void> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(null);
  });
}

const SLICE_MS = 16;

/** Returns a function to await in a long loop. It yields once `SLICE_MS` has elapsed since the last yield. */
export function createTimeSlicer(): () => Promise<void> | undefined {
  let sliceStart = Date.now();
  return () => {
    if (Date.now() - sliceStart < SLICE_MS) return undefined;
    return yieldNow().then(() => void (sliceStart = Date.now()));
  };
}
