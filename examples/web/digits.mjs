// Classifies an 8x8 picture. The file does the casting and scaling, so it takes plain bytes.

/** `image` is a canvas's ImageData, white on black. Returns each digit's probability. */
export async function classify(ort, session, image) {
  const gray = Uint8Array.from(image.data.filter((_, index) => index % 4 === 0));
  const data = new ort.Tensor("uint8", gray, [1, image.height, image.width, 1]);
  const results = await session.run({ data });
  return Array.from(results.softmax_output.data);
}
