import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Client, ConfigError, InvalidToken } from "../src/index.js";
import { Installation, peer } from "./support/installation.js";

const ANN = { to: "ann" };

test("one client acts for many users, and one bot carries a quorum", async () => {
  const installation = new Installation((folder) => ({
    mcp_servers: { app: { ...peer("ledger_server.py", `${folder}/\${user}`), per: "user" } },
    policy: [
      { effect: "block", tool: "app__write", group: "interns" },
      { effect: "hold", tool: "app__pay", approvers: ["finance"], quorum: 2 },
    ],
  }));
  const clients: Client[] = [];
  onTestFinished(async () => {
    await Promise.all(clients.map((each) => each.close()));
    await installation.close();
  });
  const apiKey = await installation.key("shop", "--on-behalf", "--group", "staff", "--group", "interns");
  const [url, botKey] = await Promise.all([
    installation.serve(),
    installation.key("chat", "--on-behalf", "--role", "approver"),
  ]);
  const client = new Client({ url, apiKey });
  const ofBob = new Client({ url, apiKey, user: "bob" });
  const bot = new Client({ url, apiKey: botKey });
  clients.push(client, ofBob, bot);

  for (const [user, group] of Object.entries({ ada: "staff", bob: "interns" })) {
    mkdirSync(join(installation.folder, user));
    const session = await client.session({ user, groups: [group], run: "chat" });
    const token = await session.startPlan([{ tool: "app__send", args: { to: user }, uses: 2 }]);
    await session.dispatch("app__send", { to: user }, { idempotencyKey: "same" });
    await client.invoke("app", "send", token, { to: user });
    const ledger = readFileSync(join(installation.folder, user, "ledger.jsonl"), "utf8");
    expect(ledger.match(/"to": "\w+"/g)).toEqual([`"to": "${user}"`, `"to": "${user}"`]);
    expect((await session.tools()).some((tool) => tool.name === "app__write")).toBe(group === "staff");
  }
  await expect(client.session({ user: "ada", groups: ["root"] })).rejects.toThrow(ConfigError);

  const ada = await client.session({ user: "ada" });
  const token = await ada.startPlan([{ tool: "app__pay", args: ANN }]);
  const holdId = (await ada.check("app__pay", ANN)).holdId ?? "";
  expect(await bot.approve(holdId, { by: "cy", groups: ["finance"] })).toBe(false);
  expect(await bot.approve(holdId, { by: "dee", groups: ["finance"] })).toBe(true);
  expect(await ada.wait(holdId, 0)).toBe("approved");
  expect(await ada.holds()).toMatchObject([{ user: "ada", approvers: [{ through: "chat" }, { name: "dee" }] }]);

  await expect(ofBob.session({ token })).rejects.toThrow(InvalidToken);
  await expect(ofBob.revoke(token)).rejects.toThrow("No token or run");
  await client.revoke(token);
  expect((await ada.check("app__pay", ANN)).reason).toBe("token_revoked");
});
