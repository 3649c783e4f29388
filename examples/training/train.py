"""Train the classifier: `python train.py`, or `torchrun --nproc-per-node 2 train.py`."""

import argparse
import os

import torch
from model import Net
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset


def batches(count, size):
    data = TensorDataset(torch.randn(count * size, 128), torch.randint(10, (count * size,)))
    return DataLoader(data, batch_size=size, shuffle=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()

    model = Net().to(args.device)
    if "RANK" in os.environ:
        torch.distributed.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters())
    training, validation = batches(40, args.batch_size), batches(10, args.batch_size)

    for epoch in range(args.epochs):
        for inputs, labels in training:
            optimizer.zero_grad()
            cross_entropy(model(inputs.to(args.device)), labels.to(args.device)).backward()
            optimizer.step()
        with torch.no_grad():
            loss = sum(cross_entropy(model(x.to(args.device)).cpu(), y) for x, y in validation)
        print(f"epoch {epoch}: loss {loss / len(validation):.3f}")
        torch.save(model.state_dict(), "checkpoint.pt")


if __name__ == "__main__":
    main()
