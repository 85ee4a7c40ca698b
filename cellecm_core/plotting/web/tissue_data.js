// Turns a tissue view's JSON into arrays and images.

const ARRAY_TYPES = {
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float32: Float32Array, float64: Float64Array,
};

function unpack({ type, data }) {
  const text = atob(data), bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new ARRAY_TYPES[type](bytes.buffer);
}

async function decodePicture(picture, previous) {
  if (!picture) return null;
  // A pin may come from someone else's packed study, and must not make the browser fetch anything.
  if (!picture.url.startsWith("data:image/")) throw new Error("A tissue picture must be embedded.");
  if (previous?.url === picture.url) return { ...picture, image: previous.image };
  const image = Object.assign(new Image(), { src: picture.url });
  await image.decode();
  return { ...picture, image };
}

// Of a panel, or of the `part` of a whole slide that lies in a window.
async function decodeLayers(packed, previous) {
  return packed && {
    ...packed,
    raster: await decodePicture(packed.raster, previous?.raster),
    xy: unpack(packed.xy),
    marks: packed.marks.map((layer) => ({ ...layer, nodes: unpack(layer.nodes) })),
    links: packed.links.map((layer) => ({ ...layer, pairs: unpack(layer.pairs) })),
    details: Object.entries(packed.details).map(([name, values]) => ({ name, values: unpack(values), texts: values.texts })),
  };
}

// The channels of a window at the screen's resolution, and its cells' outlines.
async function decodeSharp(packed) {
  return packed && { ...packed, picture: await decodePicture(packed.picture), outlines: await decodePicture(packed.outlines) };
}

// Release 0.1.0 pinned a slide with the nodes of its window, or that window's raster, in the panel.
function withPart({ rasters, ...panel }) {
  if (!rasters) return panel;
  const none = { type: "uint8", data: "" };
  return {
    ...panel, raster: rasters[0], part: { ...panel, raster: rasters[1] },
    marks: panel.marks.map((layer) => ({ ...layer, nodes: none })), links: panel.links.map((layer) => ({ ...layer, pairs: none })),
  };
}

async function decodePanel(stored, previous) {
  const packed = withPart(stored);
  const [layers, picture, part, sharp] = await Promise.all([
    decodeLayers(packed, previous), decodePicture(packed.picture, previous?.picture), decodeLayers(packed.part), decodeSharp(packed.sharp),
  ]);
  return { ...layers, picture, part, sharp };
}
