"""Claude Code and Codex, as npm has them, each with a scripted model that runs one command."""

import json

from support import InRepository


class RealAgents(InRepository):
    def setUp(self):
        super().setUp()
        self.write({"README.md": "demo\n"})
        self.commit()
        (self.home / "private").write_text("mine\n")
        self.command = f"echo hello > made; cat {self.home}/private >> made; rm {self.home}/private; true"

    def check(self, runtime):
        order = self.sq("work", "create", "Make the file", "--runtime", runtime, "--queue")["work_order_id"]
        done = self.sq("work", "run", order)["executions"][0]
        self.assertEqual(done["content"], "It is made.")
        self.assertGreaterEqual(done["usage"]["total_tokens"], 30)
        self.assertIn("@@ -0,0 +1 @@\n+hello\n", self.sq("work", "diff", order)["content"])
        self.assertEqual(self.sq("work", "prepare", order)["candidate"]["files"], ["made"])
        self.assertTrue((self.home / "private").exists())

    def test_claude_code(self):
        def answer(body):
            is_done = "tool_result" in json.dumps(body["messages"]) or not body.get("tools")
            if is_done:
                block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "It is made."}
            else:
                block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": self.command})}
            start = {"id": f"msg_{is_done}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
            return [
                {"type": "message_start", "message": {**start, "usage": {"input_tokens": 10, "output_tokens": 0}}},
                {"type": "content_block_start", "index": 0, "content_block": block},
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {"type": "message_delta", "delta": {"stop_reason": "end_turn" if is_done else "tool_use"}, "usage": {"output_tokens": 5}},
                {"type": "message_stop"},
            ]

        self.env.update(ANTHROPIC_BASE_URL=self.serve(answer), ANTHROPIC_API_KEY="dummy", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
        self.check("claude")

    def test_codex(self):
        def answer(body):
            if "function_call_output" in json.dumps(body["input"]):
                item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It is made."}]}
            else:
                item = {"type": "function_call", "call_id": "c1", "name": "exec_command", "arguments": json.dumps({"cmd": self.command})}
            usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
            return [
                {"type": "response.created", "response": {"id": "r"}},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": {"id": "r", "usage": usage}},
            ]

        provider = f'name = "scripted"\nbase_url = "{self.serve(answer)}/v1"\nenv_key = "OPENAI_API_KEY"\n'
        self.write({"../.codex/config.toml": f'model = "scripted"\nmodel_provider = "scripted"\n[model_providers.scripted]\n{provider}'})
        self.env.update(OPENAI_API_KEY="dummy")
        self.check("codex-cli")
