// Waiting that ends early when its signal aborts.

/** @returns {Promise<void>} */
export function pause(ms, signal) {
  return new Promise((resolve) => {
    const timer = setTimeout(done, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", done);
    function done() {
      clearTimeout(timer);
      signal.removeEventListener("abort", done);
      resolve();
    }
  });
}

/** Run `work` whenever the tab is in sight; its signal aborts when the tab is hidden. */
export function whileVisible(work, signal) {
  let running = null;
  const follow = () => {
    running?.abort();
    running = document.hidden || signal.aborted ? null : new AbortController();
    if (running) work(running.signal);
  };
  document.addEventListener("visibilitychange", follow, { signal });
  signal.addEventListener("abort", follow);
  follow();
}
