// The tissue viewer as a component of a page, whose server it asks for what is in view.

async function askServer({ path, token }, question, signal) {
  const answer = await fetch(path, { method: "POST", body: JSON.stringify({ ...question, token }), signal }).catch(() => null);
  if (answer?.ok) return answer.json();
  throw new Error(answer?.status === 422 ? await answer.text() : "Reload the page to see more detail.");
}

async function showData(viewer, data, send) {
  viewer.latest = data;
  viewer.ask = (question, signal) => askServer(data.source, question, signal);
  // A slide's panels come by request, and only when they have changed.
  const known = data.panels ? data : viewer.whole?.digest === data.digest && viewer.whole;
  const whole = known || (await viewer.ask({ kind: "whole" }).catch((error) => ({ error })));
  if (viewer.latest !== data) return;
  viewer.root.querySelector(".tissue-error")?.remove();
  if (whole.error) return element(viewer.root, "div", "tissue-error", whole.error.message);
  viewer.whole = whole;
  await viewer.update({ ...data, panels: whole.panels, keepsFrames: false });
  extendViewer(viewer, data.extension, send);
}

export default function ({ data, parentElement, setTriggerValue }) {
  const viewer = (parentElement.viewer ??= new TissueViewer(parentElement, data.key));
  (window.cellecmViewers ??= new Map()).set(data.key, viewer);
  showData(viewer, data, (value) => setTriggerValue("event", value));
}
