from tests.support.waiting import until

NAMES = "document.title = [...this.files].map((file) => file.webkitRelativePath || file.name).sort()"


async def test_a_field_gets_files_or_a_folder_as_it_asks(agent):
    await agent.open(
        f'<input id=folder type=file webkitdirectory onchange="{NAMES}">'
        f'<input id=kept type=file><input id=cleared type=file oninput="{NAMES}; value = null">'
    )
    file = await agent.give("logs/a.txt", "a")
    await agent.give("logs/old/b.txt", "b")
    for selector, path, advice in (("#folder", file, "one folder"), ("#kept", "/files/logs", "is a folder")):
        refused = await agent.attempt(type="upload", selector=selector, files=[path])
        assert (refused.code, advice in refused.error) == ("not_actionable", True)
    assert (await agent.attempt(type="upload", selector="#folder", files=["/files/log"])).code == "not_found"

    given = await agent.do(type="upload", selector="#folder", files=["/files/logs/"])
    assert given == {"files": ["logs"], "fileCount": 2}
    assert await agent.evaluate("document.title") == "logs/a.txt,logs/old/b.txt"
    assert await agent.do(type="upload", selector="#cleared", files=[file]) == {"files": ["a.txt"]}
    assert "warning" not in await agent.do(type="upload", selector="#kept", files=[file])
    assert "no change" in (await agent.do(type="upload", selector="#kept", files=[file]))["warning"]


async def test_an_upload_that_gives_the_page_nothing_fails(agent):
    await agent.open("<input type=file webkitdirectory>")
    await agent.give("emptied/a.txt", "a")
    (agent.browser.chrome.files_dir / "emptied/a.txt").unlink()
    assert (await agent.attempt(type="upload", selector="input", files=["emptied"])).code == "input_lost"


async def test_file_system_pickers_take_and_give_files(agent):
    page = """<button id=pick>Open</button><button id=list>Folder</button><button id=save>Save</button>
      <p id=out></p><script>
      pick.onclick = async () => {
        const [handle] = await showOpenFilePicker();
        out.textContent = [handle instanceof FileSystemFileHandle, handle.name, await (await handle.getFile()).text()];
      };
      list.onclick = async () => {
        const folder = await showDirectoryPicker();
        out.textContent = [folder.name, await Array.fromAsync((await folder.getDirectoryHandle("sub")).keys())];
      };
      save.onclick = async () => {
        const file = await (await showSaveFilePicker({ suggestedName: "export.csv" })).createWritable();
        await file.write("a,b and more");
        await file.truncate(3);
        await file.write({ type: "write", position: 1, data: ";" });
        await new Blob(["!"]).stream().pipeTo(file, { preventClose: true });
        await file.close();
      };</script>"""
    await agent.do(type="navigate", url=agent.site.add("/pickers", page, "127.0.0.1"))
    await agent.do(type="upload", selector="#pick", files=[await agent.give("notes/sub/c.txt", "Hello")])
    await agent.do(type="wait", text="true,c.txt,Hello")
    await agent.do(type="upload", selector="#list", files=["notes"])
    await agent.do(type="wait", text="notes,c.txt")

    saved = await agent.do(type="click", selector="#save")
    assert [(each["type"], each["outcome"]) for each in saved["prompts"]] == [("saveFile", "answered")]
    stored = agent.browser.chrome.files_dir / "export.csv"
    await until(stored.exists, "the saved file")
    assert stored.read_text() == "a;!"
