"""Runs `agent eval` on cases that a test writes, and a model that can also judge."""

import asyncio
import json
import re
import shutil

import yaml

from app.demo.conversation import RefusalError
from tests.harness import Model, say


class Judging(Model):
    """A rubric is true unless it says FALSE. Other prompts always get the same `replies`."""

    def __init__(self):
        super().__init__()
        self.replies, self.judged = {}, []
        self.running = self.most_at_once = 0

    async def __call__(self, question):
        self.running += 1
        self.most_at_once = max(self.most_at_once, self.running)
        await asyncio.sleep(0.03)
        self.running -= 1
        prompt, last = question.texts("user")[-1], question.messages[-1]
        if "<Rubric>" in prompt:
            self.judged.append(question)
            rubric = re.findall(r"<Rubric>\n(.*)\n</Rubric>", prompt)[0]
            if "OUTAGE" in rubric:
                raise RefusalError(401, "Incorrect API key provided.")
            verdict = json.dumps(
                {"reason": "So I find.", "pass": "FALSE" not in prompt, "score": 1}
            )
            return say("Hmm." if "MUMBLE" in rubric else f"```json\n{verdict}\n```")
        if prompt not in self.replies:
            return await super().__call__(question)
        self.questions.append(question)
        return say(f"Got {last.text}") if last.role == "tool" else self.replies[prompt](question)


def write_cases(project, cases, folder="tests/cases"):
    shutil.rmtree(folder := project.path / folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, turns in cases.items():
        turns = turns if isinstance(turns, list) else [turns]
        (folder / f"{name}.yaml").write_text(yaml.safe_dump({"turns": turns}))


def evaluated(project, report, *arguments, **variables):
    done = project.run("eval", "--json", report, *arguments, **variables)
    assert report.exists(), done.stdout + done.stderr
    done.report = json.loads(report.read_text())
    done.cases = {case["name"]: case for case in done.report["current"]["cases"]}
    done.statuses = {name: [run["status"] for run in it["runs"]] for name, it in done.cases.items()}
    return done
