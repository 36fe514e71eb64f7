// Work that must not overlap waits for its turn. None is dropped.

/** Make a function that runs each job after those before it, and returns the promise of its result. */
export function newQueue() {
  let last = Promise.resolve();
  return (job) => {
    const result = last.then(job);
    last = result.catch(() => {});
    return result;
  };
}
