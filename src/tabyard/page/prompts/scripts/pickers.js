// The File System Access pickers, which CDP cannot answer, made of what every client can: a file input, and a download.

let madePickers;
const pickers = () => (madePickers ??= makePickers());

function makePickers() {
  const make = (tag, properties) => Object.assign(document.createElementNS("http://www.w3.org/1999/xhtml", tag), properties);
  const extensionsOf = (options) => (options?.types ?? []).flatMap((type) => Object.values(type.accept ?? {}).flat());

  const choose = (picker, properties) =>
    new Promise((resolve) => {
      const input = make("input", { type: "file", ...properties });
      input.onchange = input.oncancel = () => resolve([...input.files]);
      input.click();
    }).then((files) => (files.length ? files : fail("AbortError", `Failed to execute '${picker}' on 'Window': The user aborted a request.`)));

  function download(file) {
    const href = URL.createObjectURL(file);
    make("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  function writable(content, onClose) {
    let position = 0;
    const padding = (size) => new Uint8Array(Math.max(size - content.size, 0));
    const write = (chunk) => {
      const command = chunk instanceof Blob || !chunk?.type ? { type: "write", data: chunk } : chunk;
      position = command.position ?? position;
      if (command.type === "truncate") {
        content = new Blob([content.slice(0, command.size), padding(command.size)]);
        position = Math.min(position, command.size);
      } else if (command.type === "write") {
        const data = new Blob([command.data]);
        content = new Blob([content.slice(0, position), padding(position), data, content.slice((position += data.size))]);
      }
    };
    return new FileStream({ write, close: () => onClose(content) });
  }

  class FileStream extends WritableStream {
    async write(chunk) {
      const writer = this.getWriter();
      const written = writer.write(chunk);
      writer.releaseLock();
      await written;
    }
    seek(position) {
      return this.write({ type: "seek", position });
    }
    truncate(size) {
      return this.write({ type: "truncate", size });
    }
  }

  // State is private, so that a page can put a handle in IndexedDB without an error.
  const handleLike = (Real, kind) => {
    class Handle {
      #name;
      constructor(name) {
        this.#name = name;
      }
      get name() {
        return this.#name;
      }
      get kind() {
        return kind;
      }
      async isSameEntry(other) {
        return other === this;
      }
      async queryPermission() {
        return "granted";
      }
      async requestPermission() {
        return "granted";
      }
    }
    Object.setPrototypeOf(Handle.prototype, Real.prototype);
    return Handle;
  };

  class FileHandle extends handleLike(FileSystemFileHandle, "file") {
    #file;
    constructor(file) {
      super(file.name);
      this.#file = file;
    }
    async getFile() {
      return this.#file;
    }
    async createWritable(options) {
      const saved = (content) => download((this.#file = new File([content], this.name, { type: this.#file.type })));
      return writable(options?.keepExistingData ? this.#file : new Blob(), saved);
    }
  }

  class FolderHandle extends handleLike(FileSystemDirectoryHandle, "directory") {
    #children = new Map();
    static of(files) {
      const root = new FolderHandle(files[0].webkitRelativePath.split("/")[0]);
      for (const file of files) {
        const names = file.webkitRelativePath.split("/").slice(1, -1);
        const folder = names.reduce((above, name) => above.#child(name, FolderHandle, name), root);
        folder.#child(file.name, FileHandle, file);
      }
      return root;
    }
    #child(name, Kind, madeOf) {
      if (madeOf && !this.#children.has(name)) this.#children.set(name, new Kind(madeOf));
      const child = this.#children.get(name);
      if (child instanceof Kind) return child;
      throw new DOMException(`${name} was not found as an entry of that type.`, child ? "TypeMismatchError" : "NotFoundError");
    }
    async getFileHandle(name, options) {
      return this.#child(name, FileHandle, options?.create && new File([], name));
    }
    async getDirectoryHandle(name, options) {
      return this.#child(name, FolderHandle, options?.create && name);
    }
    async resolve(handle) {
      if (handle === this) return [];
      for (const [name, child] of this.#children) {
        const below = child instanceof FolderHandle ? await child.resolve(handle) : child === handle && [];
        if (below) return [name, ...below];
      }
      return null;
    }
    async *entries() {
      yield* this.#children;
    }
    async *keys() {
      yield* this.#children.keys();
    }
    async *values() {
      yield* this.#children.values();
    }
    [Symbol.asyncIterator]() {
      return this.entries();
    }
  }

  return {
    async open(options) {
      const files = await choose("showOpenFilePicker", { multiple: Boolean(options?.multiple), accept: extensionsOf(options).join() });
      return files.map((file) => new FileHandle(file));
    },
    folder: async () => FolderHandle.of(await choose("showDirectoryPicker", { webkitdirectory: true })),
    save(options) {
      const name = String(options?.suggestedName || `download${extensionsOf(options)[0] ?? ""}`);
      tell("saveFile", name);
      // Chrome would add the extension of any other type to a name that has none.
      return new FileHandle(new File([], name, { type: "application/octet-stream" }));
    },
  };
}
