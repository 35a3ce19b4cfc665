import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { Broker, next } from "./support/broker.js";
import { button, card, confirm, lists, openConsole, shows, untilLive, visit } from "./support/browser.js";

const RETAINED = { qos: 1, retain: true };

const levels = (page) => page.locator(".tree .level");
const row = (page, name) => page.getByRole("treeitem").filter({ has: page.getByText(name, { exact: true }) });

test("the tree holds retained and live values in natural order, and is walked by keyboard", async (t) => {
  const broker = await Broker.start(t);
  const home = await broker.connect("home");
  await home.publishAsync("home/room-10/light", "on", RETAINED);
  const page = await openConsole(t, broker, "topics");
  await untilLive(page);
  await home.publishAsync("home/room-9/heat", "19");
  await home.publishAsync("home/room-9/heat", "21");
  await lists(levels(page), ["home", "room-9", "heat", "room-10", "light"]);
  await lists(page.locator(".tree .value"), ["21", "on"]);

  await page.getByRole("tree").focus();
  for (const key of ["ArrowDown", "ArrowRight", "ArrowLeft"]) await page.keyboard.press(key);
  await lists(levels(page), ["home", "room-9", "room-10", "light"]);
  await page.keyboard.press("End");
  await shows(card(page, "Selected topic"), "home/room-10/light Retained");

  await page.keyboard.type("/HEAT");
  await lists(levels(page), ["home", "room-9", "heat"]);

  await page.keyboard.type(".*(");
  await shows(page.locator("main"), "No topic matches");

  await page.getByLabel("Topic filter").fill("+/room-10/#");
  await page.keyboard.press("Enter");
  await lists(levels(page), ["home", "room-10", "light"]);
  await visit(page, "topics?filter=a/%23/b");
  await shows(page.getByRole("alert"), "#");
});

test("a payload is shown as JSON, text or bytes, and its numbers are plotted", async (t) => {
  const broker = await Broker.start(t);
  const meter = await broker.connect("meter");
  const page = await openConsole(t, broker, "topics");
  await untilLive(page);
  const payload = page.locator(".payload");
  const detail = card(page, "Selected topic");

  for (const watts of [10, 30, 20]) {
    await meter.publishAsync(
      "json",
      `{"serial":12345678901234567890,"2":[ ],"power":{"watts":${watts}},"a":"x\\",{"}`,
    );
  }
  await row(page, "json").click();
  await lists(payload, [
    '{\n  "serial": 12345678901234567890,\n  "2": [],\n  "power": {\n    "watts": 20\n  },\n  "a": "x\\",{"\n}',
  ]);
  await page.getByLabel("Field to plot").selectOption("power.watts");
  await shows(detail.locator("figcaption"), "Value 20");
  const heights = (await detail.locator(".line").getAttribute("d")).match(/(?<=,)[\d.]+/g).map(Number);
  assert.deepEqual(heights, [100, 0, 50]);

  await meter.publishAsync("number", "-1.5");
  await row(page, "number").click();
  await shows(detail.locator("figcaption"), "Value -1.5");

  const properties = { contentType: "image/png", userProperties: { site: "north" } };
  await meter.publishAsync("binary", Buffer.from([0xff, 0, 0x41]), { properties });
  await row(page, "binary").click();
  await lists(payload, ["FF 00 41"]);
  await shows(detail, /Publisher meter .* image\/png User properties site: north/);
  assert(await detail.locator("figure").isHidden());

  const long = "é".repeat(5000);
  await meter.publishAsync("long", long, RETAINED);
  await row(page, "long").click();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Download the retained message").click(),
  ]);
  assert.equal(fs.readFileSync(await download.path(), "utf8"), long);
  await button(page, "Publish here").click();
  assert(!(await page.getByRole("checkbox", { name: "Retain" }).isChecked()), "That would delete it.");
});

test("the form publishes, and retained messages are deleted singly or by branch", async (t) => {
  const broker = await Broker.start(t);
  const lamp = await broker.connect("lamp");
  for (const topic of ["old/a", "old/b/c", "older"]) await lamp.publishAsync(topic, "1", RETAINED);
  await lamp.subscribeAsync("lamp", { qos: 2, rap: true });
  const retained = async () => (await broker.get("retained")).items.map((message) => message.topic);
  const page = await openConsole(t, broker, "topics");

  await button(page, "Publish").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Topic").fill("lamp/+");
  await button(dialog, "Publish").click();
  await shows(dialog.getByRole("alert"), "+");
  await dialog.getByLabel("Topic").fill("lamp");
  await dialog.getByLabel("Payload").fill("grün");
  await dialog.getByLabel("QoS").selectOption("1");
  await dialog.getByLabel("Retain").check();
  const [[, , packet]] = await Promise.all([next(lamp, "message"), confirm(page, "Publish")]);
  assert.deepEqual([String(packet.payload), packet.qos, packet.retain], ["grün", 1, true]);

  await row(page, "lamp").click();
  await button(page, "Delete retained").click();
  const [[, emptied]] = await Promise.all([next(lamp, "message"), confirm(page, "Delete")]);
  assert.equal(emptied.length, 0);
  await lists(levels(page), ["old", "a", "b", "c", "older"]);
  assert.deepEqual(await retained(), ["old/a", "old/b/c", "older"]);

  await row(page, "old").click();
  await button(page, "Delete retained below").click();
  await confirm(page, "Delete");
  await shows(page.getByRole("status"), "Deleted 2 retained messages.");
  await lists(levels(page), ["older"]);
  assert.deepEqual(await retained(), ["older"]);
});

test("a branch whose level is a single space can be deleted", async (t) => {
  const broker = await Broker.start(t);
  const lamp = await broker.connect("lamp");
  for (const topic of ["a/ /b", "a/c/b"]) await lamp.publishAsync(topic, "1", RETAINED);
  const page = await openConsole(t, broker, "topics");
  await row(page, "c").waitFor();
  await page.getByRole("treeitem").nth(1).click();
  await button(page, "Delete retained below").click();
  await confirm(page, "Delete");
  await shows(page.getByRole("status"), "Deleted 1 retained message.");
  assert.deepEqual(
    (await broker.get("retained")).items.map((message) => message.topic),
    ["a/c/b"],
  );
});
