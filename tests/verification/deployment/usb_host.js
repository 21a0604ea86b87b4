// Sends control requests to a Pico's firmware in rp2040js, and prints each packet that it arms.
// Usage: node usb_host.js FOLDER_OF_RP2040JS FIRMWARE.bin REQUESTS_AS_JSON
const { Simulator } = require(process.argv[2]);

const { rp2040: chip, clock } = new Simulator();
const usb = chip.usbCtrl;
chip.flash.set(require("fs").readFileSync(process.argv[3]));
chip.core.PC = 0x10000000;

let packets, data;
const updated = usb.DPRAMUpdated.bind(usb);
usb.DPRAMUpdated = (offset, value) => {
  if (offset >= 0x80 && offset < 0x100 && value & 0xc00) {
    const pipe = `${offset & 4 ? "out" : "in"}${(offset - 0x80) >> 3}`;
    const sent = pipe === "in0" ? chip.usbDPRAM.subarray(0x100, 0x100 + (value & 0x3ff)) : [];
    packets.push([pipe, value & 0x800 ? "stall" : (value >> 13) & 1, Buffer.from(sent).toString("hex")]);
  }
  updated(offset, value);
};
usb.onEndpointRead = (endpoint) => endpoint === 0 && usb.endpointReadDone(0, data);

function run(instructions) {
  packets = [];
  while (instructions--) clock.tick(8 * chip.core.executeInstruction());
  return { packets, address: usb.addrEndp, hertz: [chip.clkSys, chip.pllUsb.frequency] };
}

run(2e6);
const answers = JSON.parse(process.argv[4]).map((request) => {
  const bytes = Buffer.from(request, "hex");
  data = bytes.subarray(8);
  usb.sendSetupPacket(bytes.subarray(0, 8));
  return run(2e4);
});
console.log(JSON.stringify(answers));
