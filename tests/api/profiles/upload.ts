import { createReadStream } from "node:fs";
import Steel from "steel-sdk";

const steel = new Steel();
const archive = () => createReadStream(process.argv[2]);
const made = await steel.profiles.create({ userDataDir: archive(), dimensions: { width: 900, height: 700 } });
console.log(JSON.stringify(await steel.profiles.update(made.id, { userDataDir: archive(), userAgent: "Agent/2" })));
