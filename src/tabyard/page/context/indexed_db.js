// Runs after tagged_values.js.

function settled(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

// A page that is stuck inside a transaction holds its lock for ever.
function patiently(promise, milliseconds) {
  const expired = new Promise((_, reject) => setTimeout(reject, milliseconds, new Unportable("a page has it locked")));
  return Promise.race([promise, expired]);
}

const explain = (error) => (error instanceof Unportable ? error.message : error.name);

async function readDatabases(patience) {
  const databases = [];
  const problems = new Set();
  for (const { name } of await indexedDB.databases()) {
    const report = (problem) => problems.add(`database ${JSON.stringify(name)} ${problem}`);
    try {
      databases.push({ id: databases.length + 1, ...(await readDatabase(name, patience, report)) });
    } catch (error) {
      report(`is left out: ${explain(error)}`);
    }
  }
  return { databases, problems: [...problems] };
}

async function readDatabase(name, patience, report) {
  const opening = indexedDB.open(name);
  // The page has deleted it since it was listed, and opening must not bring it back.
  opening.onupgradeneeded = () => opening.transaction.abort();
  const database = await patiently(settled(opening), patience);
  const names = [...database.objectStoreNames];
  // One transaction sees all the stores at one moment. Closing waits for it.
  const transaction = names.length ? database.transaction(names) : null;
  const stores = names.map((storeName) => transaction.objectStore(storeName));
  const shapes = stores.map(describeStore);
  const started = stores.length ? settled(stores[0].getKey(0)) : null;
  const reading = stores.map((store) => Promise.all([store.getAllKeys(), store.getAll()].map(settled)));
  database.close();
  await patiently(started, patience);

  const data = [];
  for (const [position, [keys, values]] of (await Promise.all(reading)).entries()) {
    const records = [];
    for (const [at, key] of keys.entries()) {
      try {
        records.push({ key: await encode(key), value: await encode(values[at]) });
      } catch (error) {
        report(`lacks the records of ${JSON.stringify(names[position])} that hold ${explain(error)}`);
      }
    }
    data.push({ id: position + 1, ...shapes[position], records });
  }
  return { name, version: database.version, data };
}

function describeStore(store) {
  const indexes = [...store.indexNames].map((name) => {
    const { keyPath, unique, multiEntry } = store.index(name);
    return { name, keyPath, unique, multiEntry };
  });
  return { name: store.name, keyPath: store.keyPath, autoIncrement: store.autoIncrement, indexes };
}

// Returns nothing, or the place and the cause of the first failure.
async function writeDatabase({ name, version, data }) {
  let failure;
  let place = "";
  const fail = (where, error) => (failure ??= { place: where, cause: explain(error) });
  try {
    // A transaction ends at the first wait, so everything is decoded before it starts.
    for (const [position, store] of data.entries()) {
      for (const [at, record] of store.records.entries()) {
        place = `.data[${position}].records[${at}]`;
        store.records[at] = await decode([record.key, record.value]);
      }
    }
    const opening = indexedDB.open(name, version);
    let created = false;
    opening.onupgradeneeded = ({ oldVersion }) => {
      created = oldVersion === 0;
      try {
        for (const [position, { name, keyPath, autoIncrement, indexes, records }] of data.entries()) {
          place = `.data[${position}]`;
          const store = opening.result.createObjectStore(name, { keyPath, autoIncrement });
          for (const index of indexes) store.createIndex(index.name, index.keyPath, index);
          for (const [at, [key, value]] of records.entries()) {
            const where = (place = `.data[${position}].records[${at}]`);
            const adding = keyPath === null && key !== null ? store.add(value, key) : store.add(value);
            adding.onerror = () => fail(where, adding.error);
          }
        }
        place = "";
      } catch (error) {
        fail(place, error);
        opening.transaction.abort();
      }
    };
    place = "";
    (await settled(opening)).close();
    if (!created) throw new Unportable("the origin already has a database of that name");
  } catch (error) {
    fail(place, error);
  }
  return failure;
}
