// Drives one browser window through one job. It knows no form and prints no prose: the job is the first line of
// standard input, and each line of output is an event in JSON. A further line of input says that the human has
// done the step at hand; the end of input ends the job.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const SEARCH_SECONDS = 4;
const ACTION_SECONDS = 15;

const emit = (event, details = {}) => console.log(JSON.stringify({ event, ...details }));
const input = createInterface({ input: process.stdin });
const job = JSON.parse(await new Promise((resolve) => input.once("line", resolve)));
const site = new URL(job.url).origin;
let page;
let doneByHand = false;
let ended = false;
input.on("line", () => (doneByHand = true)).on("close", () => (ended = true));

/** The name of the first test that passes in time, or nothing. Each is tried at least once. */
async function first(tests, seconds, pauseMilliseconds = 200) {
  const deadline = Date.now() + seconds * 1000;
  doneByHand = false;
  while (!ended && !page.isClosed()) {
    for (const [name, test] of Object.entries(tests)) {
      // While the human logs in, the window shows other sites, where nothing may be typed.
      if (page.url().startsWith(site + "/") && (await test().catch(() => false))) return name;
    }
    if (doneByHand) return "byHand";
    if (Date.now() > deadline) return;
    await sleep(pauseMilliseconds);
  }
}

/** A label matches whole, but for a star or a remark in brackets. Dialogs come last in a page. */
function locate(roles, labels) {
  const literal = labels.map((label) => label.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const name = new RegExp(`^\\s*(${literal.join("|")})\\s*([*(（].*)?$`, "i");
  const candidates = roles.map((role) => page.getByRole(role, { name }));
  return candidates.reduce((all, one) => all.or(one)).filter({ visible: true }).last();
}

const actions = {
  click: (control) => control.click(),
  fill: (control, step) => control.fill(step.text),
  type: (control, step) => control.pressSequentially(step.text),
  async choose(control, step) {
    if (await control.evaluate((element) => element.tagName === "SELECT")) {
      await control.selectOption(step.options.map((label) => ({ label })));
    } else {
      await control.click();
      await locate(["option"], step.options).click();
    }
  },
  consent: (control) => control.isChecked(),
  see: async () => true,
};

/** Does the step if its control is there, and says whether it is done. */
async function attempt(step) {
  const control = locate(step.roles, step.labels);
  return (await control.count()) > 0 && (await actions[step.action](control, step)) !== false;
}

async function logIn() {
  const session = () =>
    page.evaluate(async () => {
      const answer = await fetch("/api/auth/session", { cache: "no-store" });
      return Boolean((await answer.json()).user);
    });
  await page.goto(job.url);
  if (await first({ session }, 0)) return true;
  emit("login");
  // Each look is a request to the site, so they are few.
  if (!(await first({ session }, job.wait_seconds, 2000))) return false;
  await page.goto(job.url);
  return true;
}

async function fillForm() {
  const sign = job.steps.find((step) => step.action === "see");
  const finished = async () => sign !== undefined && attempt(sign);
  for (const [index, step] of job.steps.entries()) {
    const done = () => attempt(step);
    const searchSeconds = step.action === "consent" ? 0 : Math.min(SEARCH_SECONDS, job.wait_seconds);
    let outcome = await first({ done }, searchSeconds);
    // What will show that the form was saved must not be there before anything was entered.
    if (index === 0 && (await finished())) return emit("exists");
    if (!outcome) {
      emit("waiting", { step: index });
      outcome = await first({ done, finished }, job.wait_seconds);
    }
    if (!outcome) return;
    if (outcome === "finished") break;
  }
  emit("finished", { url: page.url() });
  if (job.stay) await first({}, job.wait_seconds);
}

/** Names only: no header and no value leaves the browser. */
function reportRoute(response) {
  const request = response.request();
  const url = new URL(request.url());
  if (url.origin !== site || !["fetch", "xhr"].includes(request.resourceType())) return;
  let fields = [];
  try {
    fields = Object.keys({ ...JSON.parse(request.postData()) });
  } catch {
    // The body is not JSON.
  }
  const query = [...url.searchParams.keys()];
  emit("route", { route: { method: request.method(), path: url.pathname, status: response.status(), query, fields } });
}

let context;
try {
  context = await createRequire(import.meta.url)(job.playwright).chromium.launchPersistentContext(job.profile, {
    executablePath: job.browser,
    headless: job.headless,
    viewport: null,
    // Chromium's sandbox cannot run as root.
    chromiumSandbox: process.getuid?.() !== 0,
  });
  context.setDefaultTimeout(ACTION_SECONDS * 1000);
  context.setDefaultNavigationTimeout(60_000);
  page = context.pages()[0] ?? (await context.newPage());
  if (job.sniff) context.on("response", reportRoute);
  if (await logIn()) await fillForm();
} catch (error) {
  // The lines after the first are Playwright's call log, which quotes what was typed.
  emit("error", { message: error.message.split("\n")[0] });
} finally {
  await context?.close();
  input.close();
  process.stdin.destroy();
}
