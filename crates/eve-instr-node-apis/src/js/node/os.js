const { hostname, release } = require("../native/system");
const { unsupported } = require("../errors");
const { process } = require("./process");

const { env } = process;

module.exports = {
  EOL: "\n",
  devNull: "/dev/null",
  hostname,
  arch: () => process.arch,
  platform: () => process.platform,
  type: () => ({ linux: "Linux", darwin: "Darwin" })[process.platform] ?? process.platform,
  endianness: () => (new Uint8Array(Uint16Array.of(1).buffer)[0] ? "LE" : "BE"),
  tmpdir: () => (env.TMPDIR || env.TMP || env.TEMP || "/tmp").replace(/(?<=.)\/$/, ""),
  release() {
    const name = release();
    if (name === undefined) throw unsupported("os.release() on this system");
    return name;
  },
  homedir() {
    if (env.HOME === undefined) throw unsupported("os.homedir() without HOME in the environment");
    return env.HOME;
  },
};
