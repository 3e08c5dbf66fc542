// Python in a Web Worker, so that the page stays alive and Stop can end any loop.
const send = (kind, content) => postMessage({ kind, content });
let python;

async function get(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${response.url} gave status ${response.status}`);
  return response;
}

async function start(set) {
  send("progress", "Loading Python. The first time, this is a large download…");
  const settings = await (await get("settings.json")).json();
  const indexURL = new URL(settings.pyodide, new URL("../../", location)).href;
  const { loadPyodide } = await import(`${indexURL}pyodide.mjs`);
  // loadPyodide never returns if one of these is missing. Afterwards they are in the cache.
  const core = ["pyodide.asm.wasm", "python_stdlib.zip"];
  await Promise.all(core.map(async (name) => (await get(indexURL + name)).arrayBuffer()));
  const pyodide = await loadPyodide({ indexURL, env: { MPLBACKEND: "Agg" } });
  pyodide.setStdin({ error: true });

  send("progress", "Loading NumPy, SciPy, Matplotlib and blr_ref…");
  const errors = [];
  const wheels = settings.wheels.map((name) => new URL(name, location).href);
  const errorCallback = (message) => errors.push(message);
  await pyodide.loadPackage([...settings.packages, ...wheels], { errorCallback });
  if (errors.length) throw new Error(errors.join("\n"));
  if (set) {
    const archive = await (await get(`${set}.zip`)).arrayBuffer();
    pyodide.unpackArchive(archive, "zip", { extractDir: "/sets" });
  }
  pyodide.FS.writeFile("kernel.py", await (await get("kernel.py")).text());
  return { pyodide, kernel: pyodide.pyimport("kernel").Kernel(send) };
}

onmessage = async ({ data: { blocks, set, script } }) => {
  try {
    python ??= await start(set);
  } catch (error) {
    return send("unavailable", error.message);
  }
  try {
    const { pyodide, kernel } = python;
    // A reader may import more of Pyodide's packages, such as pandas.
    for (const code of blocks) await pyodide.loadPackagesFromImports(code);
    if (set) send("done", kernel.problem_set(`/sets/${set}`, blocks[0], script));
    else send("done", kernel.lesson(pyodide.toPy(blocks)));
  } catch (error) {
    send("crashed", error.message);
  }
};
