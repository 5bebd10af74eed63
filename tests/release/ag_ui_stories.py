"""What AG-UI clients begin on the release and go on with afterwards, as in stories.py."""

from tests.harness import Call


def ag_ui_context_that_only_tools_read(server, model, new_thread):
    thread, context = new_thread(server), [{"description": "token", "value": "for-tools-only"}]

    def check():
        run = thread.run(prompt := model.script(Call("whoami")), context=context)
        assert "for-tools-only" not in "".join(model.asked(prompt)[0].texts("system"))
        assert "for-tools-only" in run.of("TOOL_CALL_RESULT")[0]["content"]
        assert run.warnings == []
        return model.asked(prompt)[0].texts("system")

    before = check()
    yield
    assert check() == before


def a_released_session_loaded_as_a_thread(server, model, new_thread):
    thread = new_thread(server)
    prompts = [model.script(Call("add_note", {"text": "a"})), model.script(Call("clear_notes"))]
    thread.run(prompts[0])
    server.ask(prompts[1], thread.id)
    yield
    tab = new_thread(server, thread.id)
    paused = tab.connect()
    assert (tab.messages[0]["id"], tab.state) == (thread.messages[0]["id"], {"notes": ["a"]})
    tab.run(resume=paused.answers())
    tab.run(last := model.script())
    assert (model.prompts_seen(last), tab.state) == ([*prompts, last], {"notes": []})
