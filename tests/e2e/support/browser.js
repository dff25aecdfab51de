// Drives headless Chromium for browser.rb. A line of JSON in names one of Playwright's methods of a page, or one of
// ours, and its arguments; a line out gives its value or its error.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
page.setDefaultTimeout(Number(process.argv[3]) * 1000);

/** @type {string[]} */
const problems = [];
let opened = "";
let answer = "";
page.on("console", (message) => ["error", "warning"].includes(message.type()) && problems.push(message.text()));
page.on("pageerror", (error) => problems.push(`${error.stack}`));
page.on("request", (request) => {
  if (request.url() !== opened.split("#")[0] && !request.url().startsWith("data:")) problems.push(request.url());
});
page.on("dialog", (dialog) => {
  if (dialog.type() !== "prompt") problems.push(`${dialog.type()}: ${dialog.message()}`);
  return dialog.accept(answer);
});

const own = {
  /** @param {string} url */
  async visit(url) {
    await page.goto((opened = "about:blank"));
    await page.goto((opened = url));
  },
  /** @param {string} condition */
  async waitUntil(condition) {
    await page.waitForFunction(/** @type {() => unknown} */ (new Function(`return ${condition}`)));
  },
  /** The console's errors, the requests but for the page itself, and the alerts, since the last call. */
  takeProblems: () => problems.splice(0),
  /** @param {string} text */
  answerPrompts: (text) => (answer = text),
};

for await (const line of createInterface({ input: process.stdin })) {
  /** @type {[string, ...unknown[]]} */
  const [method, ...args] = JSON.parse(line);
  const path = method.split(".");
  const name = path.pop() ?? "";
  const target = path.reduce((object, key) => Reflect.get(object, key), name in own ? own : page);
  try {
    const value = await Reflect.get(target, name).apply(target, args);
    console.log(JSON.stringify({ value: name === "screenshot" ? null : value }));
  } catch (error) {
    console.log(JSON.stringify({ error: `${error}\n${problems.join("\n")}` }));
  }
}
await browser.close();
