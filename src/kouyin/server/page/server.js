// Asking the server. Whatever fails is thrown as a result with a reason, as the server's refusals are.

const PATIENCE = 5000; // milliseconds without a sign of life
let lastSign = 0;

export const failure = (reason, more) => ({ status: "error", reason, ...more });

/** The JSON of a GET, or of a POST if there is a form. Only XMLHttpRequest reports an upload's progress. */
export function ask(path, { token, signal, query, form, onProgress }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open(form ? "POST" : "GET", query ? `${path}?${new URLSearchParams(query)}` : path);
    if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
    request.upload.onprogress = ({ loaded, total }) => {
      lastSign = Date.now();
      onProgress(loaded / total);
    };
    request.onloadend = () => {
      const { status, response } = request;
      if (status === 200 && response) resolve(response);
      else if (status === 401) reject(failure(token ? "wrong_token" : "locked"));
      // A proxy refuses in HTML.
      else reject(response?.reason ? response : failure(status === 413 ? "too_big" : "offline"));
    };
    signal.addEventListener("abort", () => request.abort());
    request.send(form);
  });
}

/** Until `signal` aborts, says whether the server has fallen silent. A long job alone is no stall. */
export function watch(signal, onStalled) {
  lastSign = Date.now();
  let asking = false;
  const timer = setInterval(async () => {
    onStalled(Date.now() - lastSign > PATIENCE);
    if (asking) return;
    asking = true;
    const reply = await fetch("health", { signal, cache: "no-store" }).catch(() => null);
    if (reply?.ok) lastSign = Date.now();
    asking = false;
  }, 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
}
