// Runs on the audio thread, and hands over the microphone's samples a tenth of a second at a time.

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    samples = [];

    process([[channel = []]]) {
      this.samples.push(...channel);
      if (this.samples.length >= sampleRate / 10) {
        this.port.postMessage(Float32Array.from(this.samples.splice(0)));
      }
      return true;
    }
  },
);
