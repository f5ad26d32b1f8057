"""Makes the service's users those of team.yaml. It exits with 3 if some were refused."""

import os
import sys
from dataclasses import asdict, dataclass
from enum import Enum

import httpx
import yaml


class Role(str, Enum):
    ADMIN = "admin"
    MEMBER = "member"


class Refused(Exception):
    pass


@dataclass(frozen=True)
class User:
    id: int
    role: Role


def remote_ids(client):
    page = 1
    while page:
        body = client.get("/users", params={"page": page}).raise_for_status().json()
        yield from (user["id"] for user in body["users"])
        page = body["next"]


def save(client, user):
    match client.put(f"/users/{user.id}", json=asdict(user)).status_code:
        case 200 | 201:
            print("saved", user.id, user.role.value)
        case status:
            raise Refused(f"user {user.id}: {status}")


def main():
    with open("data/team.yaml") as file:
        team = [User(entry["id"], Role(entry["role"])) for entry in yaml.safe_load(file)]
    refusals = []
    with httpx.Client(base_url=os.environ["API"], timeout=5) as client:
        for gone in sorted(set(remote_ids(client)) - {user.id for user in team}):
            client.delete(f"/users/{gone}")
        for user in team:
            try:
                save(client, user)
            except Refused as refusal:
                refusals.append(refusal)
    print(*refusals, sep="\n", file=sys.stderr)
    return 3 if refusals else 0


sys.exit(main())
