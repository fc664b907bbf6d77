// Writes numbered messages with Kafka's own producer, to a topic for each codec. Usage: BROKERS COUNT CODEC...
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

public class Produce {
  public static void main(String[] args) throws Exception {
    int count = Integer.parseInt(args[1]);
    for (String codec : List.of(args).subList(2, args.length)) {
      // A batch of 900 KB has many blocks: snappy's are 32 KB, lz4's 64 KB, and zstd's 128 KB at most.
      Map<String, Object> settings =
          Map.of("bootstrap.servers", args[0], "compression.type", codec, "batch.size", 900_000, "linger.ms", 60_000);
      List<Future<?>> sent = new ArrayList<>();
      try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
        for (int i = 0; i < count; i++) {
          String value = i % 1000 == 999 ? null : (i + " é ").repeat(i % 50);
          // Each time is before the last, so the differences that a batch holds are negative.
          var record = new ProducerRecord<>("java-" + codec, 0, 1_700_000_000_000L - i, "key " + i, value);
          record.headers().add("codec", codec.getBytes());
          sent.add(producer.send(record));
          // The first few go in batches of one message.
          if (i < 5) producer.flush();
        }
      }
      for (Future<?> result : sent) result.get();
    }
  }
}
