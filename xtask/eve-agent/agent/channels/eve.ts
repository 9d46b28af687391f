import { eveChannel } from "eve/channels/eve";

const customer = {
  authenticator: "check",
  principalType: "user",
  principalId: "ann",
  attributes: {},
};

export default eveChannel({ auth: [() => customer] });
