"""The releases of one repository on GitHub."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.github import replies
from pipeline.github.hosted import Hosted, convert
from pipeline.github.replies import Asset, Clonable
from pipeline.support.console import say
from pipeline.support.errors import BadInput
from pipeline.support.files import sha256_of


class Release(replies.Release, frozen=True):
    immutable: bool = False  # it takes no further asset


@dataclass(frozen=True)
class Releases:
    hosted: Hosted

    def clone_url(self) -> str:
        return self.hosted.get(Clonable, self.hosted.path()).clone_url

    def find(self, tag: str) -> Release | None:
        """From the list, since asking by tag does not find a draft."""
        listed = self.hosted.get_all(Release, self.hosted.path("releases"))
        return next((release for release in listed if release.tag_name == tag), None)

    def create_draft(self, tag: str) -> Release:
        """Users see no release until its files are there."""
        path, wanted = self.hosted.path("releases"), {"tag_name": tag, "name": tag, "draft": True}
        return self.hosted.client.create_once(
            lambda: self.find(tag), lambda: self.hosted.write(Release, "POST", path, wanted)
        )

    def publish(self, release: Release, notes: str, prerelease: bool) -> Release:
        if (release.body, release.draft, release.prerelease) == (notes, False, prerelease):
            return release
        wanted = {"body": notes, "draft": False, "prerelease": prerelease}
        return self.hosted.write(Release, "PATCH", self.hosted.path("releases", release.id), wanted)

    def upload(self, release: Release, file: Path) -> Asset:
        def send() -> Asset:
            say(f"Uploading {file.name}")
            address = release.upload_url.partition("{")[0]
            return convert(client.request("POST", address, params={"name": file.name}, upload=file), Asset)

        client = self.hosted.client
        return self._whole(release, file) or client.create_once(lambda: self._whole(release, file), send)

    def assets(self, release: Release) -> dict[str, Asset]:
        listed = self.hosted.get_all(Asset, self.hosted.path("releases", release.id, "assets"))
        return {asset.name: asset for asset in listed}

    def _whole(self, release: Release, file: Path) -> Asset | None:
        """The asset if it is there and complete. What a broken upload left is deleted: it blocks the name."""
        asset = self.assets(release).get(file.name)
        if asset and asset.state != "uploaded":
            self.hosted.client.request("DELETE", self.hosted.path("releases", "assets", asset.id))
            return None
        if asset and (
            asset.size != file.stat().st_size or asset.digest not in (None, f"sha256:{sha256_of(file)}")
        ):
            raise BadInput(
                f"The release {release.tag_name} has another {file.name}.",
                "Files are never replaced; raise the line's revision.",
            )
        return asset
