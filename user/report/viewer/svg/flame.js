// Zoom and search for the flame graph that svg.c writes.
"use strict";

{
  const LABELLED_WIDTH = 18;
  const picture = /** @type {SVGSVGElement} */ (document.querySelector("#frames"));
  const prompter = /** @type {SVGTextElement} */ (document.querySelector("#search"));
  const boxes = [...picture.querySelectorAll("svg")].map((element) => ({
    element,
    label: element.firstChild?.textContent?.replace(/ \([^(]*\)$/, "") ?? "",
    y: element.y.baseVal.value,
    start: Number(element.dataset.offset),
    end: Number(element.dataset.offset) + Number(element.dataset.weight),
  }));

  /** @param {typeof boxes[0]} target */
  const zoom = (target) => {
    const pixels = picture.width.baseVal.value;
    for (const { element, label, start, end } of boxes) {
      const left = Math.max(0, (start - target.start) / (target.end - target.start));
      const width = Math.min(1, (end - target.start) / (target.end - target.start)) - left;
      element.style.display = width > 0 ? "" : "none";
      if (!(width > 0)) continue;
      element.setAttribute("x", `${100 * left}%`);
      element.setAttribute("width", `${100 * width}%`);
      element.querySelector("text")?.remove();
      if (width * pixels < LABELLED_WIDTH) continue;
      const text = element.appendChild(document.createElementNS(picture.namespaceURI, "text"));
      text.setAttribute("x", "4");
      text.setAttribute("y", "13");
      text.textContent = label;
    }
  };

  /** @param {string} text */
  const search = (text) => {
    const hasCapital = /\p{Lu}/u.test(text);
    let matches = (/** @type {string} */ label) => (hasCapital ? label : label.toLowerCase()).includes(text);
    try {
      const pattern = new RegExp(text, hasCapital ? "" : "i");
      const isName = /^[\w:]*#(\w+[?!=]?|\W+)$/.test(text) || boxes.some((box) => matches(box.label));
      if (!isName) matches = (label) => pattern.test(label);
    } catch {
      // Not a regular expression, so it stands for itself.
    }
    const found = new Set(boxes.filter((box) => box.y > 0 && matches(box.label)));
    for (const box of boxes) box.element.style.opacity = !text || found.has(box) ? "" : "0.25";

    let [weight, reached] = [0, 0];
    for (const { start, end } of [...found].sort((a, b) => a.start - b.start)) {
      weight += Math.max(0, end - Math.max(start, reached));
      reached = Math.max(reached, end);
    }
    const percent = ((100 * weight) / (boxes[0].end || 1)).toFixed(Number(picture.dataset.decimals));
    const share = `${"pruned" in picture.dataset ? "at least " : ""}${percent}%`;
    prompter.textContent = text ? `${text}: ${share}` : "Search (/)";
  };

  const ask = () => search(prompt("Search for a name or a regular expression") ?? "");
  for (const box of boxes) box.element.addEventListener("click", () => box.end > 0 && zoom(box));
  prompter.addEventListener("click", ask);
  addEventListener("keydown", (event) => {
    if (event.key === "/") {
      event.preventDefault();
      ask();
    } else if (event.key === "Escape" && boxes[0].end > 0) {
      zoom(boxes[0]);
      search("");
    }
  });
  if (document.rootElement) document.rootElement.style.width = "100%";
  search("");
}
