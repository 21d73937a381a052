// Usage: node bundle.mjs OUTPUT.cc. Writes the console's files as C++ data, and their licences to licences.txt.

import { Buffer } from "node:buffer";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { argv } from "node:process";
import { build } from "esbuild";

const { outputFiles, metafile } = await build({
  entryPoints: ["src/main.tsx"],
  entryNames: "[name]-[hash]",
  outdir: "console",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  metafile: true,
  write: false,
});

/** The licence of each package that is in the bundle. */
function licences() {
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  const notice = (folder) => {
    const name = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
    if (!name) throw new Error(`${folder} has no licence file`);
    return `${folder.replace(/^.*node_modules\//, "")}\n\n${readFileSync(`${folder}/${name}`, "utf8")}`;
  };
  return [...new Set(folders)].sort().map(notice).join("\n\n");
}

const files = new Map(outputFiles.map((file) => [basename(file.path), file.text]));
let page = readFileSync("src/index.html", "utf8");
for (const name of files.keys()) page = page.replace(`main${extname(name)}`, name);
files.set("index.html", page).set("icon.svg", readFileSync("src/icon.svg", "utf8")).set("licences.txt", licences());
writeFileSync("licences.txt", files.get("licences.txt"));

function stringView(text) {
  const bytes = Buffer.from(text);
  const octal = (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`;
  return `{"${bytes.toString("latin1").replace(/[^ -~]|["\\?]/g, octal)}", ${bytes.length}}`;
}

const entries = [...files].map(([name, text]) => `{"${name}", ${stringView(text)}},`);
writeFileSync(
  argv[2],
  `#include "jobmanager/web/console_files.h"
std::span<const millrace::ConsoleFile> millrace::ConsoleFiles() {
static constexpr ConsoleFile kFiles[] = {
${entries.join("\n")}
};
return kFiles;
}
`,
);
