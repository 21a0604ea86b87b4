// A Pico in rp2040js, with its USB serial port on the standard input and output.
// Usage: node rp2040.js FOLDER_OF_RP2040JS FIRMWARE.uf2
// rp2040js has no boot ROM, so this does its part: it takes the UF2 file, and starts the loader.
const { createReadStream, readFileSync, writeSync } = require("fs");
const { Simulator, USBCDC, ConsoleLogger, LogLevel } = require(process.argv[2]);

const [FLASH, LOADER, FAMILY] = [0x10000000, 0x20041f00, 0xe48bff56];
const SLICE = 20000; // instructions between two looks at the port
const IDLE_SLICES = 200; // with nothing on the port, after which it stops hurrying

const { rp2040: chip, clock } = new Simulator();
chip.logger = new ConsoleLogger(LogLevel.Error, true);

const file = readFileSync(process.argv[3]);
for (let at = 0; at < file.length; at += 512) {
  const word = (offset) => file.readUInt32LE(at + offset);
  const isBlock = word(0) === 0x0a324655 && word(4) === 0x9e5d5157 && word(508) === 0x0ab16f30;
  if (!isBlock || word(8) !== 0x2000 || word(16) !== 256 || word(28) !== FAMILY) {
    throw new Error(`the boot ROM would not take block ${at / 512}`);
  }
  chip.flash.set(file.subarray(at + 32, at + 288), word(12) - FLASH);
}

let crc = -1;
for (const byte of chip.flash.subarray(0, 252)) {
  crc ^= byte << 24;
  for (let bit = 0; bit < 8; bit++) crc = crc < 0 ? (crc << 1) ^ 0x04c11db7 : crc << 1;
}
if (crc !== chip.flashView.getInt32(252, true)) throw new Error("the loader's CRC is wrong");
chip.sram.set(chip.flash.subarray(0, 256), LOADER - 0x20000000);
[chip.core.SP, chip.core.PC] = [LOADER, LOADER];

const port = new USBCDC(chip.usbCtrl);
const unsent = [];
let idle = 0;
port.onSerialData = (bytes) => {
  writeSync(1, bytes);
  idle = 0;
};
createReadStream(null, { fd: 0 }).on("data", (bytes) => {
  unsent.push(...bytes);
  idle = 0;
});

(function run() {
  while (unsent.length && !port.txFIFO.full) port.sendSerialByte(unsent.shift());
  for (let count = 0; count < SLICE; count++) {
    clock.tick((chip.core.executeInstruction() * 1e9) / chip.clkSys);
  }
  ++idle > IDLE_SLICES ? setTimeout(run, 2) : setImmediate(run);
})();
