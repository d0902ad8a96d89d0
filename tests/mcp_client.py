"""Drives `ctask mcp` with the official client, in the current directory. The test that runs this checks the store."""

import asyncio
import os

from jsonschema import Draft202012Validator
from mcp import Client, StdioServerParameters


async def main() -> None:
    async with Client(StdioServerParameters(command="ctask", args=["mcp"], env=dict(os.environ))) as client:
        schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        assert {"task_add", "task_list", "task_set_status", "task_edit"} <= schemas.keys(), schemas
        for schema in schemas.values():
            Draft202012Validator.check_schema(schema)

        async def call(tool: str, fails: bool = False, **arguments: object) -> str:
            Draft202012Validator(schemas[tool]).validate(arguments)
            result = await client.call_tool(tool, arguments)
            assert bool(result.is_error) == fails, result
            return result.content[0].text

        assert await call("task_add", text="Café ☕") == "t1:Café ☕[O]"
        await call("task_add", text="Drink", blocked_by=["t1"])
        assert "t1 -> t2 -> t1" in await call("task_link", fails=True, id="t1", blocked_by=["t2"])
        claims = await asyncio.gather(*(call("task_next", claim=True) for _ in range(4)))
        assert claims.count("t1:Café ☕[P]") == 1, claims
        await call("task_complete", id="t1", overview="Brewed")
        assert await call("task_list", ready=True) == "t2:Drink[O] <t1"


if __name__ == "__main__":
    asyncio.run(main())
